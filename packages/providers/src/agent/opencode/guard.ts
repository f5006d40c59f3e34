/** What passes between one session and its model: its calls, their results, and the project's instructions. */
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, isAbsolute, join, resolve } from "node:path";
import type { Activity, JsonObject } from "@turnwise/transcript";
import type { AgentHost, AuthorizeRequest } from "@turnwise/transcript/provider";
import { listOf, objectOf, textOf } from "../../http/json.ts";
import { foldersFrom, InstructionReads } from "../instruction-files.ts";
import { type Environment, homeOf } from "../options.ts";
import { replacedText } from "../present-text.ts";
import { fileOf, mediaOf } from "./history.ts";
import { instructionFiles, possibleInstructionFiles } from "./project.ts";
import { withReadableMatches } from "./search.ts";
import { intentOf, kindOf } from "./tools.ts";

export interface GateCall {
  sessionId: string;
  callId: string;
  tool: string;
  input: unknown;
}

export type Decision = Awaited<ReturnType<AgentHost["authorize"]>>;

export const outsideTurn: Decision = { decision: "deny", reason: "No turn is running in this session." };

/** How OpenCode ends the output of a command that was cancelled. */
export const abortedCommand = "User aborted the command";

interface Result {
  text: string;
  /** In OpenCode's form. */
  files: readonly unknown[];
}

type Intent = AuthorizeRequest["intent"];

/** What one major version's own tools do. `contentOf` gives a file's present text, if it can. */
export interface OwnTools {
  kindOf(tool: string): Activity["kind"];
  intentOf(tool: string, input: unknown, cwd: string, contentOf: (path: string) => string, home: string): Intent;
}

export class Guard {
  readonly #tools: OwnTools;
  readonly #host: AgentHost;
  readonly #cwd: string;
  readonly #env: Environment;
  readonly #trusted: boolean;
  #instructions: InstructionReads;

  constructor(
    host: AgentHost,
    {
      cwd,
      env,
      trusted,
      tools = { kindOf, intentOf },
    }: { cwd: string; env: Environment; trusted: boolean; tools?: OwnTools },
  ) {
    this.#tools = tools;
    this.#host = host;
    this.#cwd = cwd;
    this.#env = env;
    this.#trusted = trusted;
    this.#instructions = new InstructionReads(host);
  }

  /** What a call would touch. It throws if the input makes no sense. */
  describe(tool: string, input: unknown): Intent {
    return this.#tools.intentOf(tool, input, this.#cwd, replacedText, homeOf(this.#env));
  }

  /** Puts one of OpenCode's own calls to the host. It throws if the call's input makes no sense. */
  async authorize(
    { tool, input }: GateCall,
    request: { id: string; parents?: string[]; signal: AbortSignal },
  ): Promise<Decision> {
    // An agent's own rules in OpenCode's config can offer it again.
    if (tool === "webfetch") return { decision: "deny", reason: "This tool is switched off. Use web_fetch." };
    const describe = (value: unknown): Intent => this.describe(tool, value);
    const call = { ...request, kind: this.#tools.kindOf(tool), name: tool, input, intent: describe(input), describe };
    const verdict = await this.#host.authorize(call);
    if (tool !== "task" || verdict.decision === "deny") return verdict;
    const task = objectOf(verdict.input ?? input);
    return { ...verdict, input: { ...task, prompt: this.#withoutMentions(textOf(task.prompt)) } };
  }

  /** A tool's result as the model may read it. A failed call has no `input`. */
  async screen(
    { tool, input }: Pick<GateCall, "tool" | "input">,
    { text, files, metadata }: Result & { metadata: JsonObject },
    over: AbortSignal,
  ): Promise<Result> {
    let shown = text;
    if (tool === "grep" && input) {
      const path = textOf(objectOf(input).path);
      shown = await withReadableMatches(
        this.#host,
        text,
        this.describe(tool, { path, pattern: "." }).actions[0]?.target ?? this.#cwd,
      );
    }
    // A read brings along the instruction files of the folders on the way, after the file's own lines.
    const loaded = tool === "read" ? listOf(metadata.loaded).map(textOf) : [];
    for (const path of loaded) {
      if (!(await this.mayLoad(path, over))) shown = shown.split("\n\n<system-reminder>\n", 1).join("");
    }
    // A built-in skill has no folder.
    const skill = tool === "skill" ? join(textOf(metadata.dir), "SKILL.md") : "";
    if (isAbsolute(skill) && !(await this.mayLoad(skill, over))) {
      shown = "Reading this skill was not allowed.";
    }
    const screened = await this.#host.screen({ text: shown, attachments: files.flatMap(mediaOf) });
    // After a cancel, the host screens nothing more.
    if (over.aborted) return { text: tool === "bash" ? abortedCommand : "The call was cancelled.", files: [] };
    return { text: screened.text, files: screened.attachments?.map(fileOf) ?? [] };
  }

  /**
   * The system prompt with those of the project's instruction files that may be read. In a trusted folder OpenCode
   * has put them all in. In any other, the switch for the project's config has left them all out.
   */
  async instruct(system: string, over: AbortSignal): Promise<string> {
    // Requests for a title or a summary have no such line, and get no instructions.
    let prompt = system.includes("Working directory:") ? system + (await this.skippedInstructions(over)) : system;
    for (const path of possibleInstructionFiles(this.#cwd)) {
      if (!system.includes(headingOf(path)) || (await this.mayLoad(path, over))) continue;
      const section = await sectionOf(path);
      if (!section || !prompt.includes(section)) throw new Error(`${path} changed while it was judged.`);
      prompt = prompt.replace(section, "");
    }
    return prompt;
  }

  /** Those of an untrusted folder's instruction files that may be read, as OpenCode would have put them. */
  async skippedInstructions(over: AbortSignal): Promise<string> {
    let text = "";
    for (const path of this.#trusted ? [] : instructionFiles(this.#cwd, this.#env)) {
      if (await this.mayLoad(path, over)) text += await sectionOf(path);
    }
    return text;
  }

  async mayLoad(path: string, over: AbortSignal): Promise<boolean> {
    const allowed = await this.#instructions.mayLoad(path, dirname(path));
    // A question that a cancel withdrew is no refusal.
    if (over.aborted) this.#instructions = new InstructionReads(this.#host);
    return allowed;
  }

  /** OpenCode reads each `@path` in a sub-agent's task, unasked. With a word joiner in it, the path names no file. */
  #withoutMentions(prompt: string): string {
    return prompt.replace(/(?<![\w`])@(\.?[^\s`,.]*(?:\.[^\s`,.]+)*)/g, (mention, path: string) => {
      const places = path.startsWith("~/")
        ? [join(homeOf(this.#env), path.slice(2))]
        : foldersFrom(this.#cwd).map((folder) => resolve(folder, path));
      return path && places.some((place) => existsSync(place)) ? `@\u2060${path}` : mention;
    });
  }
}

function headingOf(path: string): string {
  return `\nInstructions from: ${path}\n`;
}

/** An instruction file as OpenCode puts it in the system prompt. */
export async function sectionOf(path: string): Promise<string> {
  const text = new TextDecoder().decode(await readFile(path).catch(() => undefined));
  return text && headingOf(path) + text;
}
