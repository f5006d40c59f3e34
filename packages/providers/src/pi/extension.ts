import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ToolSchema } from "@turnwise/transcript/plugin";
import type { Dialect } from "./dialects.ts";

/** The title of the extension's dialogs, and the key of the status by which it says that it has loaded. */
export const MARKER = "turnwise-gate-1";

/**
 * Runs inside the agent. It is text so that a bundler can neither lose nor rewrite it.
 * It decides nothing: each call goes to the host as an input dialog, and anything but a yes blocks the call.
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
  const { instructions, tools } = JSON.parse(readFileSync(SETUP_FILE, "utf8"));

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

export interface ExtensionSetup {
  instructions?: string;
  tools: readonly ToolSchema[];
}

/** Writes the extension to a private folder. The agent remembers none of this, so every start needs `args`. */
export async function writeExtension(
  { overlay }: Dialect,
  setup: ExtensionSetup,
): Promise<{ args: string[]; remove(): Promise<void> }> {
  const folder = await mkdtemp(join(tmpdir(), "turnwise-pi-"));
  const [script, setupFile, overlayFile] = [
    join(folder, "gate.mjs"),
    join(folder, "setup.json"),
    join(folder, "overlay.yml"),
  ];
  // The instructions stay out of the script, since the agent's loader may cache scripts.
  await writeFile(setupFile, JSON.stringify(setup));
  await writeFile(script, `const SETUP_FILE = ${JSON.stringify(setupFile)};${SOURCE}`);
  if (overlay) await writeFile(overlayFile, JSON.stringify(overlay));
  return {
    args: ["-e", script, ...(overlay ? ["--config", overlayFile] : [])],
    remove: () => rm(folder, { recursive: true, force: true }).catch(() => {}),
  };
}
