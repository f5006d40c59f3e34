import { checkpoints } from "@turnwise/files";
import { expect, test } from "vitest";
import { z } from "zod";
import { openApiDocument } from "../../packages/server/src/gateway.ts";
import { refundCall, start, temporaryFolder } from "./setup.ts";

test("api/openapi.json is what the schemas generate (vitest -u rewrites it)", async () => {
  await expect(`${JSON.stringify(openApiDocument(), null, 2)}\n`).toMatchFileSnapshot("../../api/openapi.json");
});

test("every JSON GET answers as the document says", async () => {
  const { call, client, asked } = await start([{ calls: [refundCall()] }], {
    app: { files: checkpoints({ dir: temporaryFolder() }) },
    roots: [temporaryFolder()],
  });
  const { turnId } = await client.send("c", "Refund", { model: "agent" });
  await asked();
  const { paths, components } = JSON.parse(
    (await (await call("/api/openapi.json")).text()).replaceAll("#/components/schemas/", "#/$defs/"),
  );
  const checked = [];
  for (const [path, { get }] of Object.entries(paths)) {
    const schema = get?.responses[200]?.content["application/json"]?.schema;
    if (!schema) continue;
    const values = { agentId: "agent", conversationId: "c" };
    const query = get.parameters?.flatMap(({ name }) => (values[name] ? [[name, values[name]]] : []));
    const address = path.replace("{id}", path.includes("tasks") ? turnId : "c").replace("{model}", "agent");
    const response = await call(`${address}?${new URLSearchParams(query)}`);
    const { error } = z.fromJSONSchema({ ...schema, $defs: components.schemas }).safeParse(await response.json());
    expect([path, response.status, error]).toEqual([path, 200, undefined]);
    checked.push(path);
  }
  expect(checked.length).toBeGreaterThan(12);
});
