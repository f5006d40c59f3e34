import { fakeAgent, scriptedServer } from "@turnwise/testing";
import { defineTool } from "@turnwise/tools";
import { expect, onTestFinished, test } from "vitest";
import { open } from "../core/support.ts";
import { wires } from "../models/support.ts";
import { call } from "./support/harness.ts";

const ID = "1234567890123456789";

function recorder() {
  const received: unknown[] = [];
  const execute = (input: unknown) => void received.push(input);
  return {
    received,
    tool: defineTool({ name: "archive", description: "Archive an order", input: { type: "object" }, execute }),
  };
}

test.each([
  ["9007199254740991", "completed"],
  ["-0.1234567890123456789", "completed"],
  ["6.022e23", "completed"],
  [`"${ID}"`, "completed"],
  ["9007199254740993", "failed"],
  ["-1000000000000000001", "failed"],
  ["123456789012345678901234567890", "failed"],
  ["1e999", "failed"],
])("a call with %s is %s", async (json, status) => {
  const input = JSON.parse(`{"orders":[{"id":${json}}]}`);
  const result = await call([recorder().tool], "archive", input);
  expect(result.status).toBe(status);
  if (status === "failed") expect(result.output).toMatch(/orders\.0\.id: .* as a string/);
});

test.each(Object.entries(wires))(
  "on %s, a long id is refused, and then arrives as a string",
  async (_name, { model, create }) => {
    const archive = (id: unknown) => ({ calls: [{ name: "archive", input: { id } }] });
    const server = await scriptedServer([archive(JSON.rawJSON(ID)), archive(ID), "Done."]);
    onTestFinished(() => server.close());
    const { received, tool } = recorder();
    const provider = create(server.url);
    await open({ providers: [provider], tools: [tool] })
      .conversation({ model: `${provider.id}/${model}` })
      .send("Go")
      .text();
    expect(received).toEqual([{ id: ID }]);
    expect(JSON.stringify(server.requests.at(-1).raw.body)).toContain("loses its last digits");
  },
);

test("an agent's call of a host tool is held to the same", async () => {
  const archive = (id: unknown) => ({ calls: [{ tool: "archive", input: { id } }] });
  const agent = fakeAgent([archive(Number(ID)), archive(ID), "Done."]);
  const { received, tool } = recorder();
  await open({ providers: [agent], tools: [tool] })
    .conversation({ model: agent.id })
    .send("Go")
    .text();
  expect(received).toEqual([{ id: ID }]);
});
