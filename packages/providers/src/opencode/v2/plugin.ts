import type { GatePlugin } from "../../agent/opencode/gate.ts";
import { pluginPreamble } from "../../agent/opencode/plugin.ts";
import { listOf } from "../../http/json.ts";

/** It decides nothing. A hook that throws, as when the host cannot be reached, stops its tool call or model call. */
const source = String.raw`${pluginPreamble}
// OpenCode shows the model the innermost cause that has words.
const wordsOf = (error) => (error?.error && wordsOf(error.error)) || (typeof error === "string" ? error : error?.message);

async function screen(event) {
  const about = { hook: "result", tool: event.tool, sessionId: event.sessionID };
  if (event.status === "error") {
    const { result } = await ask({ ...about, text: wordsOf(event.error) });
    if (result) event.error = new event.error.constructor({ message: result.text });
    return;
  }
  const { content, output, metadata } = event.result;
  const plain = typeof content === "string" ? content : typeof output === "string" ? output : JSON.stringify(output);
  const blocks = Array.isArray(content) && content.length > 0 ? content : [{ type: "text", text: plain ?? "" }];
  const text = blocks.flatMap((block) => (block.type === "text" ? block.text : [])).join("\n");
  const files = blocks.flatMap(({ type, uri, mime, name }) => (type === "file" ? { url: uri, mime, filename: name } : []));
  const { result } = await ask({ ...about, input: event.input, metadata: { dir: metadata?.directory }, text, files });
  if (!result) return;
  const kept = result.files.map(({ url, mime, filename }) => ({ type: "file", uri: url, mime, ...(filename && { name: filename }) }));
  event.result = { ...event.result, content: [{ type: "text", text: result.text }, ...kept] };
}

async function prepare({ sessionID, system, messages, tools }, isStep) {
  // Instructions are pieces of the system prompt, and later changes to them are system messages.
  const holder = system.find((part) => part.metadata?.experimental?.instructions);
  const pieces = holder?.metadata.experimental.instructions ?? [];
  const updates = messages.filter(({ role }) => role === "system");
  const texts = [...pieces.map(({ text }) => text), ...updates.map(({ content }) => content.map(({ text }) => text).join("\n"))];
  const reply = await ask({ hook: "request", sessionId: sessionID, texts, tools: Object.keys(tools), isStep });

  const shown = pieces.map((piece, place) => ({ ...piece, text: reply.texts[place] }));
  if (shown.some(({ text }, place) => text !== texts[place])) {
    const text = shown.map((piece) => piece.text).filter(Boolean).join("\n\n");
    system[system.indexOf(holder)] = { ...holder, text, metadata: { experimental: { instructions: shown } } };
  }
  updates.forEach((update, place) => {
    if (reply.texts[pieces.length + place] !== texts[pieces.length + place]) messages.splice(messages.indexOf(update), 1);
  });
  if (reply.added) system.push({ type: "text", text: reply.added });
  for (const name of reply.hidden) delete tools[name];
  for (const name of ["shell", "subagent"]) delete tools[name]?.input?.properties?.background;
}

// An MCP server's tools appear a moment after it has connected.
async function awaitHostTools(context, { sessionID }) {
  const { toolPrefix } = await ask({ hook: "prompt", sessionId: sessionID });
  const deadline = Date.now() + 30_000;
  while (toolPrefix && !(await context.tool.list()).some(({ id }) => id.startsWith(toolPrefix))) {
    if (Date.now() > deadline) throw new Error("The host's tools did not load.");
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
}

export default {
  id: "turnwise.gate",
  async setup(context) {
    await context.tool.hook("execute.before", async (event) => {
      const { tool, sessionID, id } = event;
      const { input } = await ask({ hook: "call", tool, sessionId: sessionID, callId: id, input: event.input });
      if (input !== undefined) event.input = input;
    });
    await context.tool.hook("execute.after", screen);
    await context.session.hook("prompt", (event) => awaitHostTools(context, event));
    for (const name of ["context", "compaction", "generate"]) {
      await context.session.hook(name, (event) => prepare(event, name === "context"));
    }
    // OpenCode's own rules ask after the host has allowed the call. What they deny never gets here.
    await context.permission.hook("evaluate", (event) => {
      if (event.effect === "ask") event.effect = event.source?.type === "tool" ? "allow" : "deny";
    });
    // OpenCode would wait longer than the service asks.
    await context.session.hook("retry", ({ error, decision }) => {
      if (decision.retry && error.retryAfterMs !== undefined) decision.delay = error.retryAfterMs;
    });
    await context.shell.hook("create.before", ({ env }) => void Object.assign(env, settings.shellEnv));
    // If this threw, OpenCode would go on without the hooks.
    await ask({ hook: "loaded", directory: context.location.directory }).catch(() => {});
  },
};
`;

export const plugin: GatePlugin = {
  file: "index.mjs",
  source,
  configure: (config, folder) => ({
    // Last in the list, it sees a call as the user's own plugins have left it.
    plugins: [...listOf(config.plugins), folder],
    // Without `execute`, the user's MCP tools are offered one by one.
    permissions: [...listOf(config.permissions), { action: "execute", resource: "*", effect: "deny" }],
    snapshots: false,
    // It calls the model between turns, where nothing is counted.
    warming: false,
  }),
  // These outrank the names that version 1 has for them.
  unset: ["OPENCODE_PASSWORD", "OPENCODE_CONFIG_PROJECT_DISABLE"],
};
