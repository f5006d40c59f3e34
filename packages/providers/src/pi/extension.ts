import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { JsonObject } from "@turnwise/transcript";
import type { ToolSchema } from "@turnwise/transcript/plugin";
import { JOINER } from "./mentions.ts";

/** The title of the extension's dialogs, and the key of the status by which it says that it has loaded. */
export const MARKER = "turnwise-gate-1";

/**
 * Runs inside the agent. It is text so that a bundler can neither lose nor rewrite it.
 * It decides nothing: each call and each result goes to the host as an input dialog. Anything but a yes blocks the
 * call, and a result without a reply is withheld.
 */
const SOURCE = `
import { readFileSync } from "node:fs";

// Oh My Pi binds this module again for each sub-agent. Those have no dialogs, so they borrow the main session's.
let mainUi;

async function askHost(context, request, signal) {
  const session = context.hasUI ? undefined : context.sessionManager.getSessionFile() ?? "";
  const ui = context.hasUI ? context.ui : mainUi;
  const reply = await ui.input("${MARKER}", JSON.stringify({ ...request, session, cwd: context.cwd }), { signal });
  if (typeof reply !== "string") throw new Error("The call was cancelled.");
  return JSON.parse(reply);
}

export default function (pi) {
  const { instructions, tools, isOmp } = JSON.parse(readFileSync(SETUP_FILE, "utf8"));

  pi.on("tool_call", async (event, context) => {
    const { toolCallId, parentToolCallId, toolName, input } = event;
    if (tools.some((tool) => tool.name === toolName)) return undefined;
    const request = { type: "authorize", toolCallId, parentToolCallId, toolName, input };
    const reply = await askHost(context, request, context.signal);
    if (reply.decision !== "allow") return { block: true, reason: reply.reason ?? "The call was denied." };
    if (reply.input === undefined) return undefined;
    // Pi runs the object that it passed in; Oh My Pi runs the one that is returned.
    for (const key of Object.keys(input)) delete input[key];
    return { input: Object.assign(input, reply.input) };
  });

  pi.on("tool_result", async (event, context) => {
    const { toolCallId, toolName, input, content, details, structuredContent } = event;
    if (tools.some((tool) => tool.name === toolName)) return undefined;
    const { files, resolvedPath, exitCode, fullOutputPath, phases } = details ?? {};
    const request = { type: "screen", toolCallId, toolName, input, content, files, resolvedPath };
    // Both agents pass a result on as it is if this throws, and Oh My Pi also if it takes 30 s.
    const signals = [context.signal, isOmp && AbortSignal.timeout(25000)].filter(Boolean);
    const reply = await askHost(context, request, AbortSignal.any(signals)).catch(() => ({
      content: [{ type: "text", text: "The result was withheld, because it could not be checked." }],
    }));
    if (!reply.content) return undefined;
    // The details repeat the result, and are saved with the session.
    const output = reply.content.map(({ text }) => text ?? "").join("");
    return {
      content: reply.content,
      details: { exitCode, fullOutputPath, phases },
      ...(structuredContent?.exit_code !== undefined && { structuredContent: { ...structuredContent, output } }),
    };
  });

  // The model reads a message as it was written, and never a file that Oh My Pi read because a text mentioned it.
  const restore = (text) => text.replace(/${JOINER}(?=[@^])/g, "");
  const asWritten = (content) =>
    typeof content === "string" ? restore(content) : content.map((part) => (part.text ? { ...part, text: restore(part.text) } : part));
  if (isOmp) {
    pi.on("context", ({ messages }) => ({
      messages: messages
        .filter(({ role }) => role !== "fileMention")
        .map((message) => (["user", "custom"].includes(message.role) ? { ...message, content: asWritten(message.content) } : message)),
    }));
  }

  for (const { name, description, inputSchema } of tools) {
    pi.registerTool({
      name,
      label: name,
      description,
      parameters: inputSchema,
      loadMode: "essential",
      async execute(toolCallId, input, signal, _onUpdate, context) {
        const { content, isError } = await askHost(context, { type: "call", toolCallId, toolName: name, input }, signal);
        return { content, isError, details: {} };
      },
    });
  }

  // The flag for appending would displace the user's APPEND_SYSTEM.md.
  pi.on("before_agent_start", ({ systemPrompt }) => {
    if (!instructions) return undefined;
    return { systemPrompt: Array.isArray(systemPrompt) ? [...systemPrompt, instructions] : systemPrompt + "\\n\\n" + instructions };
  });

  pi.on("session_start", (_event, context) => {
    if (!context.hasUI) return;
    mainUi = context.ui;
    context.ui.setStatus("${MARKER}", "loaded");
  });
}
`;

const OWNER_ONLY = { mode: 0o600 };

export interface ExtensionSetup {
  instructions?: string;
  tools: readonly ToolSchema[];
  isOmp: boolean;
}

/** Writes the extension to a private folder. The agent remembers none of this, so every start needs `args`. */
export async function writeExtension(
  setup: ExtensionSetup,
  overlay: JsonObject | undefined,
): Promise<{ folder: string; args: string[]; remove(): Promise<void> }> {
  const folder = await mkdtemp(join(tmpdir(), "turnwise-pi-"));
  const [script, setupFile, overlayFile] = [
    join(folder, "gate.mjs"),
    join(folder, "setup.json"),
    join(folder, "overlay.yml"),
  ];
  // The instructions stay out of the script, since the agent's loader may cache scripts.
  await writeFile(setupFile, JSON.stringify(setup), OWNER_ONLY);
  await writeFile(script, `const SETUP_FILE = ${JSON.stringify(setupFile)};${SOURCE}`, OWNER_ONLY);
  if (overlay) await writeFile(overlayFile, JSON.stringify(overlay), OWNER_ONLY);
  return {
    folder,
    args: ["-e", script, ...(overlay ? ["--config", overlayFile] : [])],
    remove: () => rm(folder, { recursive: true, force: true }).catch(() => {}),
  };
}
