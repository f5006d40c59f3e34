// What an agent's own session holds, or has lost, after a refusal or a stop.
import { Orchestrator } from "@turnwise/core";
import { scriptedServer } from "@turnwise/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { timesIn } from "../continuity/support/count.ts";
import { agentOn, type Name } from "../continuity/support/providers.ts";

async function setUp(name: Name) {
  const server = await scriptedServer([], { strict: false });
  const agent = await agentOn(name, server);
  const app = new Orchestrator({ providers: [agent.create()], approve: () => ({ decision: "allow" }) });
  onTestFinished(async () => {
    await app.close();
    await Promise.all([server.close(), agent.close()]);
  });
  return { server, chat: app.conversation({ model: agent.reference, cwd: agent.cwd }) };
}

// The rule is in core, and these agents start quickly.
test.each<Name>(["codex", "claude-code"])(
  "%s goes on after a refused result, and gets steering after a stop",
  async (name) => {
    const { server, chat } = await setUp(name);
    let ran = false;
    server.script(({ raw }) => {
      if (timesIn(raw.body, "code-7391") > 0) return { fault: { status: 400, message: "Eingabe abgelehnt." } };
      if (ran) return "Fine.";
      ran = true;
      return { calls: [{ shell: "echo code-$((7000 + 391))" }] };
    });
    expect(await chat.send("Find the code.").text()).toBe("Fine.");
    expect((await chat.events()).filter(({ type }) => type === "context.refused")).toHaveLength(1);

    server.script([{ text: "Working", hold: true }, "Going on.", "Going on."]);
    const turn = chat.send("Start");
    await vi.waitUntil(async () => JSON.stringify(await chat.events()).includes("Working"), { timeout: 60_000 });
    await turn.steer("Use the BLUE one");
    await turn.cancel();
    await chat.send("Go on").text();
    const body = server.requests.at(-1)?.raw.body;
    expect(["BLUE", "code-7391", "Find the code."].map((text) => timesIn(body, text))).toEqual([1, 0, 1]);
  },
  240_000,
);

test("claude-code goes on without a refused image, and says which file it cannot read", async () => {
  const { server, chat } = await setUp("claude-code");
  const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";
  server.script(({ images }) => (images > 0 ? { fault: { status: 400, message: "Bild abgelehnt." } } : "Fine."));
  expect(await chat.send([{ type: "image", mediaType: "", name: "a.png", data: pixel }]).text()).toBe("Fine.");
  expect(await chat.send([{ type: "file", mediaType: "", name: "a.bin", data: "AAAA" }]).text()).toBe("Fine.");
  const notices = (await chat.events()).filter(({ code }) => code === "media-unsupported");
  expect(notices.map(({ message }) => /a\.\w+/.exec(message)?.[0])).toEqual(["a.png", "a.bin"]);
}, 120_000);
