/** Turns a script's portable calls into calls of the tools that a request offers. */
import { TurnwiseError } from "@turnwise/transcript";
import type { Call } from "./script.ts";

export interface OfferedTool {
  name: string;
  schema?: { properties?: Record<string, unknown>; required?: string[] };
  /** It takes free text instead of JSON. */
  freeform?: boolean;
  namespace?: string;
}

export interface ResolvedCall {
  name: string;
  input: unknown;
  freeform?: boolean;
  namespace?: string;
}

const shellTools = ["bash", "shell", "exec_command", "run_shell_command", "run_command", "execute"];
const commandKeys = ["command", "cmd"];
const contentKeys = ["content", "file_text", "new_text"];
const pathKeys = ["path", "file_path", "filePath", "absolute_path"];

export function resolveCall(call: Call, tools: readonly OfferedTool[]): ResolvedCall {
  if ("name" in call) return { ...callOf(named(tools, [call.name]), call.input ?? {}), ...call };
  if ("tool" in call) return hostCall(call.tool, call.input ?? {}, tools);
  if ("shell" in call) return shellCall(call.shell, tools);
  if ("write" in call) return writeCall(call.write, call.content, tools);
  const manyReader = named(tools, ["read_files"]);
  if (manyReader) return callOf(manyReader, { files: [{ path: call.read }] });
  const reader = named(tools, ["read", "read_file", "view", "fs_read"]);
  if (reader) return filled(reader, { [keyOf(reader, pathKeys)]: call.read });
  return shellCall(catOf(call.read), tools);
}

export function catOf(path: string): string {
  return `cat '${path.replaceAll("'", "'\\''")}'`;
}

function hostCall(name: string, input: unknown, tools: readonly OfferedTool[]): ResolvedCall {
  const tool =
    tools.find((tool) => tool.name === name) ??
    tools.find((tool) => tool.name.endsWith(`_${name}`) || tool.name.endsWith(`-${name}`));
  if (tool) return callOf(tool, input);
  // Droid offers an MCP tool only once it has been searched for or called.
  if (named(tools, ["ToolSearch"]) && named(tools, ["Execute"])) return { name: `turnwise___${name}`, input };
  // A tool that is not on offer is called all the same, as models do.
  return inCode(name, input, tools) ?? { name, input };
}

function shellCall(command: string, tools: readonly OfferedTool[]): ResolvedCall {
  const manyRunner = named(tools, ["run_commands"]);
  if (manyRunner) return callOf(manyRunner, { commands: [command] });
  const tool = named(tools, shellTools) ?? taking(tools, commandKeys);
  if (tool) return filled(tool, { [keyOf(tool, commandKeys)]: command });
  return inCode("exec_command", { cmd: command }, tools) ?? missing("run a command", tools);
}

function writeCall(path: string, content: string, tools: readonly OfferedTool[]): ResolvedCall {
  const tool = named(tools, ["write", "write_file", "create", "editor"]) ?? taking(tools, pathKeys, ["content"]);
  if (tool) return filled(tool, { [keyOf(tool, pathKeys)]: path, [keyOf(tool, contentKeys)]: content });

  // Cline's patch adds no final line break by itself.
  const lines = (named(tools, ["run_commands"]) ? content : content.replace(/\n$/, "")).split("\n");
  const patch = ["*** Begin Patch", `*** Add File: ${path}`, ...lines.map((line) => `+${line}`), "*** End Patch"];
  const text = patch.join("\n");
  const patcher = named(tools, ["apply_patch"]);
  if (patcher?.freeform) return callOf(patcher, text);
  if (patcher) return filled(patcher, { [keyOf(patcher, ["input", "patchText"])]: text });
  return inCode("apply_patch", text, tools) ?? missing("write a file", tools);
}

/** Most of Codex's models reach their tools only through a script. */
function inCode(name: string, input: unknown, tools: readonly OfferedTool[]): ResolvedCall | undefined {
  const exec = named(tools, ["exec"]);
  if (!exec?.freeform) return undefined;
  return callOf(exec, `text(await tools[${JSON.stringify(name)}](${JSON.stringify(input)}));`);
}

function named(tools: readonly OfferedTool[], names: string[]): OfferedTool | undefined {
  return tools.find(({ name }) => names.includes(name) || names.includes(name.toLowerCase()));
}

/** The only tool that requires one key from each list. */
function taking(tools: readonly OfferedTool[], ...lists: string[][]): OfferedTool | undefined {
  const found = tools.filter(({ schema }) =>
    lists.every((keys) => keys.some((key) => schema?.required?.includes(key))),
  );
  return found.length === 1 ? found[0] : undefined;
}

function keyOf(tool: OfferedTool, keys: string[]): string {
  return keys.find((key) => tool.schema?.properties?.[key]) ?? (keys[0] as string);
}

/** Some agents also require a few words on the call's purpose, or one of a few choices. */
function filled(tool: OfferedTool, input: Record<string, string>): ResolvedCall {
  const { required: keys = [], properties = {} } = tool.schema ?? {};
  const required = keys.map((key) => [key, Object(properties[key]).enum?.[0] ?? "Scripted call"]);
  return callOf(tool, { ...Object.fromEntries(required), ...input });
}

function callOf(tool: OfferedTool | undefined, input: unknown): ResolvedCall {
  return { name: tool?.name ?? "", input, freeform: tool?.freeform, namespace: tool?.namespace };
}

function missing(purpose: string, tools: readonly OfferedTool[]): never {
  throw new TurnwiseError({
    code: "bad-request",
    problem: `The script wants to ${purpose}, but no tool on offer does that (${tools.map(({ name }) => name).join(", ") || "none"}).`,
    remedy:
      "Offer such a tool, or name one with `{ name, input }`. In the conformance suite, return `calls` from `setup`.",
  });
}
