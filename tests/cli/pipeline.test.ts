import { once } from "node:events";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { endpoint, machine } from "../workspace/support.ts";
import { serve } from "./support.ts";

/** Notes one fact for whoever asks for memories, and otherwise cites the first passage that it was given. */
function script(request) {
  if (request.instructions?.includes("JSON record")) {
    if (JSON.stringify(request.messages).includes("by post")) return "Not JSON";
    const facts = request.prompt.includes("I live in") ? [{ text: "Lives in Zanzibar", replaces: [] }] : [];
    return JSON.stringify({ facts });
  }
  return `Nine days [${/<documents>\s*{"id":"(\w+)"/.exec(request.prompt)?.[1]}].`;
}

async function bakery(knowledge: string) {
  const [server, box] = [await serve(script), machine()];
  onTestFinished(box.close);
  const configure = (table) =>
    box.write(join(box.data, "turnwise.toml"), `model = "local/m1"\n${endpoint(server)}${table}`);
  configure(knowledge);
  box.write(join(box.project, "AGENTS.md"), "Always weigh the flour.");
  box.write(join(box.home, "handbook", "terms.md"), "# Refunds\n\nA refund takes nine days.\n");
  async function cli(args, env = {}) {
    const { child, ended } = box.run(args, env);
    child.stdin.end();
    return { stdout: await text(child.stdout), ...(await ended) };
  }
  const turns = () => server.requests.filter(({ instructions }) => !instructions?.includes("JSON record"));
  return { box, cli, configure, turns };
}

test("run gives a model AGENTS.md, documents and memories, and delete erases them even with [knowledge] gone", async () => {
  const { box, cli, configure, turns } = await bakery(
    '[knowledge]\nfolders = ["~/handbook", "~/missing"]\nembedder = "local/e1"\nmemory = "local/m1"',
  );
  const first = await cli(["run", "-c", "one", "I live in Zanzibar. How long does a refund take?"]);
  expect(first.stdout).toMatch(/^Nine days \[\w{7}\]\.\n$/);
  expect(first.stderr).toMatch(
    /handbook: 1 changed, 1 in all\n.*missing: There is no such folder.*\[\w{7}\] terms\.md, Refunds/s,
  );
  expect(turns()[0].instructions).toContain(`Always weigh the flour.\n\nThe working folder is ${box.project},`);

  const { stderr } = await cli(["run", "-c", "two", "And a refund by post?"]);
  expect(stderr).toContain("! Remembering");
  expect(stderr).not.toContain("Indexed");
  expect(turns()[1].prompt).toContain("Lives in Zanzibar");

  configure("[knowledge]");
  await cli(["run", "A refund?"]);
  expect(turns()[2].prompt).toBe("A refund?");

  configure("");
  expect(await cli(["delete", "one"])).toEqual({ code: 0, stdout: "Deleted one\n", stderr: "" });
  const files = readdirSync(box.data).filter((name) => name.includes(".db"));
  expect(files).toContain("conversations.knowledge.db");
  expect(files.filter((name) => /zanzibar/i.test(readFileSync(join(box.data, name), "latin1")))).toEqual([]);
  expect((await cli(["export", "two"])).stdout).toMatch(/^(?!.*Zanzibar).*by post/s);
});

test("a deny rule holds back AGENTS.md, skills and documents, and an unlisted folder is erased", async () => {
  const table = '[knowledge]\nfolders = ["~/handbook"]\nembedder = "local/e1"\n';
  const deny = (match) => `[[policy]]\neffect = "read"\nmatch = "${match}"\ndecision = "deny"\n`;
  const { box, cli, configure, turns } = await bakery(
    table + deny("pay/**") + deny("**/{AGENTS,SKILL}.md") + deny("../staff.md"),
  );
  const kept = () =>
    ["nine days", "Ada", "Grace"].filter((word) =>
      readdirSync(box.data).some(
        (name) => name.includes(".knowledge.db") && readFileSync(join(box.data, name), "latin1").includes(word),
      ),
    );
  box.write(join(box.home, "handbook", "pay", "wages.md"), "Ada gets a refund.");
  box.write(join(box.home, "handbook", "staff.md"), "Grace signs each refund.");
  box.write(join(box.home, "handbook", "drafts", "AGENTS.md"), "Always weigh the flour.");
  const skill = "---\nname: weigh\ndescription: Weighs flour\n---\nUse grams.";
  box.write(join(box.home, "handbook", "drafts", ".agents", "skills", "weigh", "SKILL.md"), skill);
  // Only from this conversation's folder does the last pattern mean staff.md.
  const { stderr } = await cli(["run", "--cwd", join(box.home, "handbook", "drafts"), "Who signs it? A refund."]);
  expect(stderr).toMatch(/deny reading 2 of its files.*AGENTS.md was left out of the prompt: a rule denies/s);
  expect(turns()[0].prompt).toContain("nine days");
  expect(turns()[0].instructions).not.toContain("flour");
  expect(turns()[0].prompt).not.toMatch(/Ada|Grace/);
  expect(kept()).toEqual(["nine days", "Grace"]);

  configure(table + deny("pay/**") + deny("~/handbook/terms.md"));
  await cli(["run", "A refund?"]);
  expect(kept()).toEqual(["Grace"]);

  configure("");
  await cli(["list"]);
  expect(kept()).toEqual([]);
});

test("the workspace indexes at start and on request, and its turns get the same", async () => {
  const { box, turns } = await bakery('[knowledge]\nfolders = ["~/handbook"]');
  const client = await (await box.start()).client();
  const indexed = (documents) =>
    vi.waitFor(async () => {
      expect(await client.request("/api/workspace")).toMatchObject({ documents: [{ isBusy: false, documents }] });
    }, 20_000);
  await indexed(1);
  await client.send("c", "How long does a refund take?");
  await vi.waitFor(() => expect(turns()).toHaveLength(1), 20_000);
  expect(turns()[0]).toMatchObject({
    instructions: expect.stringContaining("Always weigh the flour."),
    prompt: expect.stringContaining("nine days"),
  });
  rmSync(join(box.home, "handbook", "terms.md"));
  await client.request("/api/workspace/index", { method: "POST" });
  await indexed(0);
});

test("Langfuse gets a trace with the shell's keys, and no project's file has a say", async () => {
  const received: string[] = [];
  const langfuse = createServer(async (request, response) => {
    received.push(`${request.url} ${atob(request.headers.authorization?.slice(6) ?? "")} ${await text(request)}`);
    response.end("{}");
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void langfuse.close());
  await once(langfuse, "listening");
  const url = `http://127.0.0.1:${(langfuse.address() as AddressInfo).port}`;
  const { box, cli } = await bakery("");
  box.write(
    join(box.project, ".env"),
    `LANGFUSE_PUBLIC_KEY=a\nLANGFUSE_SECRET_KEY=b\nLANGFUSE_BASE_URL=${url}/project`,
  );
  expect(await cli(["run", "-c", "a", "Hi"], { LANGFUSE_HOST: url })).toMatchObject({ code: 0, stderr: "" });
  await cli(["run", "Hi"], { LANGFUSE_HOST: url, LANGFUSE_PUBLIC_KEY: "pk", LANGFUSE_SECRET_KEY: "sk" });
  expect(received).toEqual([expect.stringMatching(/^\/api\/public\/otel\/v1\/traces pk:sk .*invoke_agent/)]);
});
