import { createAnthropic } from "@ai-sdk/anthropic";
import { Orchestrator, type OrchestratorOptions } from "@turnwise/core";
import { fromAISDK } from "@turnwise/providers/ai-sdk";
import { scriptedServer } from "@turnwise/testing";
import { defineTool } from "@turnwise/tools";
import type { Plugin } from "@turnwise/transcript/plugin";
import { describe, expect, onTestFinished, test } from "vitest";
import { page, searches } from "./searches.ts";
import { rawServer, sse, wires } from "./support.ts";

const lookup = defineTool({ name: "lookup", description: "Look up", execute: () => "ok" });

function appWith(options: OrchestratorOptions) {
  const app = new Orchestrator({ tools: [lookup], ...options });
  onTestFinished(() => app.close());
  return app;
}

/** A service that gives these replies, and then the last again. */
async function searching(...replies: string[]) {
  const bodies: Record<string, unknown>[] = [];
  const { url } = await rawServer((response, _request, body) => {
    bodies.push(JSON.parse(body));
    response.writeHead(200, { "content-type": "text/event-stream" }).end(replies[bodies.length - 1] ?? replies.at(-1));
  });
  return { url, bodies };
}

const bridged = {
  ...searches.anthropic,
  tool: { id: "anthropic.web_search_20250305", name: "web_search" },
  create: (baseURL: string, options = {}) =>
    fromAISDK(createAnthropic({ apiKey: "key", baseURL })("claude-sonnet-4-5"), options),
};
const rows = [
  ...(["anthropic", "openai", "google"] as const).map((id) => ({
    ...searches[id],
    label: id,
    id,
    create: wires[id].create,
  })),
  { ...bridged, label: "the AI SDK", id: "anthropic" },
];

describe.each(rows)("$label", ({ id, create, tool, name, reply }) => {
  const vendorOptions = { tools: [tool] };

  test.each(["vendorOptions", "providerOptions"])("a search from %s is an activity, with sources", async (place) => {
    const { url, bodies } = await searching(reply);
    const chat = appWith({
      providers: [create(url, place === "vendorOptions" ? { vendorOptions } : {})],
    }).conversation();
    const result = await chat.send(
      "Tides?",
      place === "providerOptions" ? { providerOptions: { [id]: vendorOptions } } : {},
    ).result;
    expect(result).toMatchObject({
      text: "High tide is at noon.",
      activities: [{ kind: "search", name, title: "tides", status: "completed", byVendor: true }],
      sources: [{ title: page.title, location: page.url }],
    });
    expect(JSON.stringify(result.activities)).not.toContain("opaque");
    expect(bodies).toHaveLength(1);
    expect(JSON.stringify(bodies[0]?.tools)).toMatch(new RegExp(`lookup.*${name}`));

    await chat.send("Thanks.").result;
    expect(JSON.stringify(bodies[1]?.tools).includes(name)).toBe(place === "vendorOptions");
    // The search was no call of the host's, so it does not come back as one.
    expect(JSON.stringify(bodies[1])).not.toMatch(/"(tool_use|function_call|functionCall)"/);
    if (id === "anthropic") expect(JSON.stringify(bodies[1])).toMatch(/server_tool_use.*"tides".*opaque/);
  });

  test.each([
    [{ effect: "network", decision: "ask" }, "failed"],
    [{ tool: "*earch*", decision: "deny" }, "failed"],
    [{ tool: "lookup", decision: "deny" }, "completed"],
    [{ effect: "write", decision: "deny" }, "completed"],
  ] as const)("under the rule %j its turn is %s", async (rule, status) => {
    const { url, bodies } = await searching(reply);
    const app = appWith({ providers: [create(url)], policy: [rule] });
    const result = await app.conversation().send("Tides?", { providerOptions: { [id]: vendorOptions } }).result;
    expect([result.status, result.error?.code, bodies.length]).toEqual(
      status === "failed" ? [status, "policy-not-enforced", 0] : [status, undefined, 1],
    );
  });
});

const { tool, reply } = searches.anthropic;
const policy = [{ effect: "network", decision: "deny" }] as const;

test("the policy explains the gap, and the host may accept it", async () => {
  const { url } = await searching(reply);
  const providers = [wires.anthropic.create(url, { vendorOptions: { tools: [tool] } })];
  const app = appWith({ providers, policy });
  const { coverage, unenforced } = app.policy.explain("anthropic");
  expect([coverage.network.level, coverage.write.level, unenforced.length]).toEqual(["observed", "enforced", 1]);
  await expect(app.models.chat("anthropic", "Tides?")).rejects.toMatchObject({ code: "policy-not-enforced" });
  expect(await appWith({ providers, policy, allowUnenforced: ["anthropic"] }).chat("Tides?")).toBe(
    "High tide is at noon.",
  );
});

test("a turn that may make no call is offered none of the vendor's tools", async () => {
  const { url, bodies } = await searching(reply);
  const app = appWith({ providers: [wires.anthropic.create(url, { vendorOptions: { tools: [tool] } })] });
  await app.chat("Tides?", { settings: { toolChoice: "none" } });
  expect(bodies[0]?.tools).toMatchObject([{ name: "lookup" }]);
});

test("a search whose result comes after the host's call is one activity", async () => {
  const message = (stop_reason: string, ...content: object[]) => sse({ type: "message", content, stop_reason });
  const search = { type: "server_tool_use", id: "srvtoolu_1", name: "web_search", input: { query: "tides" } };
  const failure = { type: "web_search_tool_result_error", error_code: "unavailable" };
  const { url, bodies } = await searching(
    message("tool_use", search, { type: "tool_use", id: "toolu_1", name: "lookup", input: {} }),
    message(
      "end_turn",
      { type: "web_search_tool_result", tool_use_id: search.id, content: failure },
      { type: "text", text: "No luck." },
    ),
  );
  const app = appWith({ providers: [wires.anthropic.create(url, { vendorOptions: { tools: [tool] } })] });
  expect((await app.conversation().send("Tides?").result).activities).toMatchObject([
    { name: "web_search", status: "failed", output: failure },
    { name: "lookup", status: "completed" },
  ]);
  expect(bodies[1]?.messages).toMatchObject([
    {},
    { content: [search, { name: "lookup" }] },
    { content: [{ type: "tool_result" }] },
  ]);
});

test("Gemini gets the parts of its built-in tools back", async () => {
  const answer = (...parts: object[]) => sse({ candidates: [{ content: { parts }, finishReason: "STOP" }] });
  const builtIn = [
    { executableCode: { code: "print(2)" }, thoughtSignature: "signed" },
    { codeExecutionResult: { outcome: "OUTCOME_OK", output: "2" } },
  ];
  const { url, bodies } = await searching(
    answer(...builtIn, { functionCall: { name: "lookup" } }),
    answer({ text: "Two." }),
  );
  const app = appWith({ providers: [wires.google.create(url, { vendorOptions: { tools: [{ codeExecution: {} }] } })] });
  const { activities } = await app.conversation().send("Count.").result;
  expect(activities).toMatchObject([{ name: "codeExecution", output: "2" }, { name: "lookup" }]);
  expect(bodies[1]).toMatchObject({
    contents: [{}, { parts: [...builtIn, { functionCall: { name: "lookup" } }] }, {}],
    toolConfig: { includeServerSideToolInvocations: true },
  });
});

test("a plugin's own call is offered none of the vendor's tools", async () => {
  const { url, bodies } = await searching(reply);
  const providers = [wires.anthropic.create(url, { vendorOptions: { tools: [tool] } })];
  let host: Parameters<NonNullable<Plugin["setup"]>>[0];
  const plugin: Plugin = {
    name: "asker",
    setup(given) {
      host = given;
    },
    admit: async (turn) => void (await host.models.chat("anthropic", "Is this in order?", { turn })),
  };
  await appWith({ providers, plugins: [plugin] }).chat("Tides?");
  expect(bodies.map(({ tools }) => tools !== undefined)).toEqual([false, true]);
});

test("erasing a turn takes its sources", async () => {
  const { url } = await searching(reply);
  const chat = appWith({ providers: [wires.anthropic.create(url)] }).conversation();
  const turn = chat.send("Tides?", { providerOptions: { anthropic: { tools: [tool], metadata: { user_id: "ada" } } } });
  await turn.result;
  await chat.redact({ turnIds: [turn.id] });
  const state = await chat.state();
  expect(JSON.stringify(state)).not.toMatch(/example\.com|"ada"/);
  expect(state.turns[0]?.entries).toContainEqual(
    expect.objectContaining({ activity: expect.objectContaining({ byVendor: true }) }),
  );
});

describe("providerOptions", () => {
  async function start(script: Parameters<typeof scriptedServer>[0] = () => "Hello.") {
    const server = await scriptedServer(script, { strict: false });
    onTestFinished(() => server.close());
    const providers = Object.values(wires).map(({ create }) =>
      create(server.url, { model: "m1", vendorOptions: { extra: { kept: 1, turn: 0 } } }),
    );
    return {
      chat: appWith({ providers }).conversation(),
      extras: () => server.requests.map(({ raw }) => raw.body.extra),
    };
  }

  test.each(Object.keys(wires))("reach %s for one turn and its continuation, over its own", async (id) => {
    const { chat, extras } = await start();
    await chat.send("Hi", { model: id, providerOptions: { [id]: { extra: { turn: 1 } } } }).result;
    await chat.continue().result;
    await chat.send("Hi").result;
    expect(extras()).toEqual([1, 1, 0].map((turn) => ({ kept: 1, turn })));
  });

  test("do not reach a fallback", async () => {
    const { chat, extras } = await start([{ fault: { status: 529 } }, "Hello."]);
    await chat.send("Hi", { model: ["anthropic", "openai"], providerOptions: { anthropic: { extra: { turn: 1 } } } })
      .result;
    expect(extras()).toEqual([1, 0].map((turn) => ({ kept: 1, turn })));
  });

  test.each([
    [{ antropic: {} }, /names "antropic", which is no model provider/],
    [{ anthropic: "fast" }, /is not an object/],
    [{ anthropic: { tools: "web_search" } }, /not a list of objects/],
    [{ openai: { tools: [{ type: "mcp", authorization: "secret" }] } }, /cannot hold `authorization`/],
  ])("refuses %j", async (providerOptions, message) => {
    const { chat, extras } = await start();
    await expect(chat.send("Hi", { model: "chat", providerOptions: providerOptions as never }).text()).rejects.toThrow(
      message,
    );
    expect(extras()).toEqual([]);
  });
});
