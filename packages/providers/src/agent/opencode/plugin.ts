/** How the plugin of each major version begins: it defines `settings`, and `ask` for putting a hook to the host. */
export const pluginPreamble: string = `
import { readFileSync } from "node:fs";

// Not in this file, of which Bun keeps a copy in the home folder.
const settings = JSON.parse(readFileSync(new URL("settings.json", import.meta.url), "utf8"));

const ask = async (message) => {
  const headers = { authorization: settings.authorization };
  const response = await fetch(settings.url, { method: "POST", headers, body: JSON.stringify(message) });
  const reply = await response.json();
  if (reply.refusal !== undefined) throw new Error(reply.refusal);
  return reply;
};
`;

/**
 * The source of the plugin that runs inside OpenCode 1. It decides nothing.
 * A hook that throws, as when the host cannot be reached, stops its tool call or model call.
 */
export const plugin: string = String.raw`${pluginPreamble}
const fileOf = (mime, data) => ({ mime, url: "data:" + mime + ";base64," + data });

// An MCP server's result reaches the hook as blocks, before OpenCode makes text and files of it.
const fromBlocks = (blocks) => ({
  text: blocks.flatMap((block) => block.text ?? block.resource?.text ?? []).join("\n\n"),
  files: blocks.flatMap(({ type, mimeType, data, resource }) => {
    if (type === "image") return [fileOf(mimeType, data)];
    return resource?.blob ? [fileOf(resource.mimeType ?? "application/octet-stream", resource.blob)] : [];
  }),
});

const blockOf = ({ mime, url, filename = "file" }) => {
  const data = url.slice(url.indexOf(",") + 1);
  if (mime.startsWith("image/")) return { type: "image", mimeType: mime, data };
  return { type: "resource", resource: { uri: filename, mimeType: mime, blob: data } };
};

export const TurnwiseGate = async (context) => {
  await ask({ hook: "loaded", directory: context.directory });

  // A tool that fails skips "tool.execute.after". Its error is screened once, before a model first reads it.
  const screened = new Set();
  const screenFailure = async (part) => {
    const { id, sessionID, messageID, tool, state } = part;
    const isPartial = state.metadata?.interrupted === true && typeof state.metadata.output === "string";
    const text = isPartial ? state.metadata.output : state.error;
    if (screened.has(id + text)) return;
    const { result = { text } } = await ask({ hook: "result", sessionId: sessionID, tool, text });
    if (result.text !== text) {
      if (isPartial) state.metadata.output = result.text;
      else state.error = result.text;
      // Stored, a result that was refused does not fail later turns too.
      const url = new URL("/session/" + sessionID + "/message/" + messageID + "/part/" + id, context.serverUrl);
      url.searchParams.set("directory", context.directory);
      const headers = { authorization: settings.ownApi, "content-type": "application/json" };
      await fetch(url, { method: "PATCH", headers, body: JSON.stringify(part) });
    }
    screened.add(id + result.text);
  };

  return {
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const { input } = await ask({ hook: "call", tool, sessionId: sessionID, callId: callID, input: args });
      if (input === undefined) return;
      for (const key of Object.keys(args)) delete args[key];
      Object.assign(args, input);
    },
    "tool.execute.after": async ({ tool, sessionID, args }, output) => {
      if (!output) return;
      const { content, attachments = [], metadata = {} } = output;
      const given = Array.isArray(content) ? fromBlocks(content) : { text: output.output, files: attachments };
      const about = { tool, sessionId: sessionID, input: args, metadata: { loaded: metadata.loaded, dir: metadata.dir } };
      const { result } = await ask({ hook: "result", ...about, ...given });
      if (!result) return;
      if (Array.isArray(content)) output.content = [{ type: "text", text: result.text }, ...result.files.map(blockOf)];
      else {
        output.output = result.text;
        // Each file keeps the ids that OpenCode gave to its place.
        const files = result.files.slice(0, attachments.length);
        if (output.attachments) output.attachments = files.map((file, place) => ({ ...attachments[place], ...file }));
      }
    },
    "experimental.chat.messages.transform": async (_input, { messages }) => {
      const parts = messages.flatMap((message) => message.parts);
      for (const part of parts) if (part.type === "tool" && part.state.status === "error") await screenFailure(part);
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      if (sessionID) system[0] = (await ask({ hook: "system", sessionId: sessionID, system: system[0] })).system;
    },
    "shell.env": async (_input, { env }) => void Object.assign(env, settings.shellEnv),
  };
};
`;
