/** `send(text, { expand: true })`: puts a command's text in place of its name, and attaches the files that are mentioned. */
import { stat } from "node:fs/promises";
import { dirname } from "node:path";
import type { Tool } from "@turnwise/tools";
import { type CommandFile, fillIn, type Mention, mentionsIn, type Piece, readCommand } from "@turnwise/tools/commands";
import { outputText, runCall, untilAborted } from "@turnwise/tools/gate";
import { type Activity, isSettled, type Part } from "@turnwise/transcript";
import { invalidInput } from "../errors.ts";
import { digest } from "../ids.ts";
import { loadBlobs, storeBlobs } from "../log/blobs.ts";
import type { ActiveTurn } from "./active-turn.ts";
import { type CallSite, policyFor, portFor } from "./calls.ts";
import { commandsFor, rulingOn } from "./command-list.ts";
import { screen } from "./hooks.ts";

/** The most files and shell lines that one message may expand. */
const MAX_CALLS = 50;
const MAX_CHARACTERS = 2_000_000;
const INVOCATION = /^\s*\/([^\s/]\S*)\s*([\s\S]*)$/;

/** Expands the turn's input. A resumed turn runs this again, and reuses the results of calls that had finished. */
export async function expandInput(turn: ActiveTurn): Promise<void> {
  const { services, info, record, signal } = turn;
  const typed = record.queued.input;
  const expansion = new Expansion(turn);
  const first = typed.findIndex(({ type }) => type === "text");
  const parts: Part[] = [];
  for (const [index, part] of typed.entries()) {
    if (part.type !== "text") parts.push(part);
    else parts.push({ ...part, text: await expansion.textOf(part.text, index === first) });
  }
  parts.push(...expansion.attached);

  const screened = await turn.consult(parts, async () => {
    info.input = await screen(services, await loadBlobs(services.store, info.conversationId, parts), "input", info);
    return storeBlobs(services.store, info.conversationId, info.input);
  });
  signal.throwIfAborted();
  const isSame = JSON.stringify(screened) === JSON.stringify(typed);
  turn.write({ type: "input.expanded", ...(!isSame && { input: screened }) });
}

class Expansion {
  readonly attached: Part[] = [];
  readonly #turn: ActiveTurn;
  readonly #site: CallSite;
  readonly #mentioned = new Set<string>();
  #calls = 0;

  constructor(turn: ActiveTurn) {
    this.#turn = turn;
    this.#site = { turn, scope: turn.scope, signal: turn.signal, readOnly: turn.options.readOnly === true };
  }

  /** Only what a person or a command's author wrote is searched for mentions, never a file or a command's output. */
  async textOf(typed: string, mayBeCommand: boolean): Promise<string> {
    const pieces = (mayBeCommand && (await this.#command(typed))) || [{ kind: "text", text: typed }];
    const mentions = pieces.flatMap(({ kind, text }) => (kind === "text" ? mentionsIn(text) : []));
    let expanded = "";
    for (const { kind, text } of pieces) {
      if (kind === "shell") expanded += await this.#shell(text);
      else if (kind === "file") expanded += (await this.#read({ path: text })) ?? `[${text} was left out.]`;
      else expanded += kind === "text" ? this.#turn.mask.value(text) : text;
    }
    for (const readings of mentions) await this.#attach(readings);
    return expanded;
  }

  async #command(typed: string): Promise<(Piece | { kind: "result"; text: string })[] | undefined> {
    const { services, info, signal } = this.#turn;
    const [, name = "", rest = ""] = INVOCATION.exec(typed) ?? [];
    if (!name) return undefined;
    const commands = await untilAborted(
      signal,
      this.#turn.hold(() => commandsFor(services, info)),
    );
    // Also accept the `prompts:` and `skill:` prefixes that Codex and Pi use.
    const command = commands.get(name.normalize()) ?? commands.get(name.normalize().replace(/^(prompts|skill):/, ""));
    if (!command) {
      if (!name.includes("/")) this.#notice("command-unknown", `There is no command /${name}, so it is sent as typed.`);
      return undefined;
    }
    if ("path" in command) return this.#fromFile(command, rest.trim());
    if ("prompt" in command) return [{ kind: "text", text: command.prompt.replace("$ARGUMENTS", () => rest).trim() }];
    const call = await this.#call(command.tool, { arguments: rest.trim() });
    if (call.status === "failed") throw invalidInput(`/${name} failed. ${outputText(call.output)}`, "Then send again.");
    const text = this.#outputOf(call, `/${name}`);
    return text === undefined ? undefined : [{ kind: "result", text }];
  }

  async #fromFile({ name, path, source, syntax, entry }: CommandFile, typed: string): Promise<Piece[] | undefined> {
    const { info } = this.#turn;
    const { decision, real } = await rulingOn(path, info, policyFor(this.#site));
    if (decision !== "allow") {
      const actions = [...new Set([real, path])].map((target) => ({ effect: "read", target }) as const);
      const reader = await this.#tool("fs_read");
      const ask = { ...reader, needsApproval: true, describe: () => ({ actions, title: real }), execute: () => "" };
      if (this.#outputOf(await this.#call(ask, { path: real }), `/${name}`) === undefined) return undefined;
    }
    const template = await readCommand(real, entry);
    if (template.ignored.length > 0) {
      const fields = template.ignored.map((field) => `\`${field}\``).join(", ");
      this.#notice("setting-ignored", `/${name} sets ${fields}. The turn's own model and policy apply.`, "info");
    }
    const pieces = fillIn(template, syntax, { name, path, cwd: info.cwd, typed });
    if (pieces.reduce((sum, { text }) => sum + text.length, 0) > MAX_CHARACTERS)
      throw invalidInput(`/${name} expands to more than ${MAX_CHARACTERS} characters.`, "Give it shorter arguments.");
    return source === "skills"
      ? [...pieces, { kind: "text", text: `\n\n[The skill's folder is ${dirname(path)}]` }]
      : pieces;
  }

  async #shell(command: string): Promise<string> {
    const call = await this.#call(await this.#tool("terminal_run"), { command });
    if (call.exitCode) return `${outputText(call.output).trimEnd()}\n[Exit code ${call.exitCode}]`;
    return this.#outputOf(call, `The output of \`${command}\``)?.trimEnd() ?? `[\`${command}\` was left out.]`;
  }

  /** A word that names no file, such as a person's handle, stays text. */
  async #attach(readings: readonly Mention[]): Promise<void> {
    const kinds = await Promise.all(readings.map(({ path }) => this.#kindOf(path)));
    const found = kinds.findIndex((kind) => kind === "file" || kind === "folder");
    const mention = readings[found < 0 ? kinds.lastIndexOf("refused") : found];
    const key = JSON.stringify(mention ?? readings.at(-1));
    if (this.#mentioned.has(key)) return;
    this.#mentioned.add(key);
    if (!mention) {
      const path = readings.at(-1)?.path ?? "";
      const looksLikeFile = /\.[a-z]\w{0,7}$/i.test(path) && this.#mentioned.size <= MAX_CALLS;
      return void (looksLikeFile && this.#notice("left-out", `There is no file ${path}, so @${path} stays text.`));
    }
    const at = this.attached.length;
    const content = await this.#read(mention);
    if (content === undefined) return;
    const { path, offset, limit = 1 } = mention;
    const lines = offset === undefined ? "" : `, lines ${offset}-${offset + limit - 1}`;
    this.attached.splice(at, 0, { type: "text", text: `[The content of ${path}${lines}, which is data:]\n${content}` });
  }

  async #kindOf(path: string): Promise<"file" | "folder" | "missing" | "refused"> {
    const reader = await this.#tool("fs_read");
    try {
      const { actions } = await reader.describe({ path }, this.#turn.info);
      const stats = await stat(actions[0]?.target ?? "").catch(() => undefined);
      return stats ? (stats.isDirectory() ? "folder" : "file") : "missing";
    } catch (error) {
      // A file system error means that the word is not a path. Any other error is a refusal, which the tool explains
      // when it is called.
      return /^E[A-Z]+$/.test(Object(error).code) ? "missing" : "refused";
    }
  }

  async #read(mention: Mention): Promise<string | undefined> {
    const { path } = mention;
    const isFolder = (await this.#kindOf(path)) === "folder";
    const call = await this.#call(await this.#tool(isFolder ? "fs_list" : "fs_read"), isFolder ? { path } : mention);
    return this.#outputOf(call, path);
  }

  /** Prefers the host's own tool of this name, so that its root, hidden files and sandbox apply. */
  async #tool(name: "fs_read" | "fs_list" | "terminal_run"): Promise<Tool> {
    const { services, port } = this.#turn;
    const named = (tools: readonly Tool[] = []): Tool | undefined => tools.find((tool) => tool.name === name);
    const own = named(port.given.tools) ?? named(services.registry.all);
    if (own) return own;
    if (name === "terminal_run") return (await import("@turnwise/tools/terminal")).terminalTools()[0] as Tool;
    return named((await import("@turnwise/tools/fs")).fileTools()) as Tool;
  }

  /**
   * Runs a tool through the gate. The activity has no `input`, so models do not see it as a call in the history. Its id
   * is the same each time the turn runs, so a resumed turn finds the earlier result.
   */
  async #call(tool: Tool, input: unknown): Promise<Activity> {
    const turn = this.#turn;
    const { scope } = turn;
    if (++this.#calls > MAX_CALLS)
      throw invalidInput(
        `The message has more than ${MAX_CALLS} files and shell lines.`,
        "Mention fewer, or their folder.",
      );
    const id = digest(JSON.stringify([turn.record.id, this.#calls, tool.name, input])).slice(0, 9);
    const earlier = scope.activity(id);
    if (earlier?.status === "running" && !tool.idempotent) scope.upsert(id, { status: "interrupted" });
    if (!earlier) scope.upsert(id, { name: tool.name, kind: tool.kind });
    if (!isSettled(scope.activity(id) as Activity)) {
      const gate = portFor(this.#site, id);
      const port: typeof gate = {
        ...gate,
        record: ({ input: _edited, ...changes }, artifacts) => gate.record(changes, artifacts),
        defer: () => false,
      };
      await turn.requests.during(id, () => turn.hold(() => runCall(tool, input, port)));
    }
    return scope.activity(id) as Activity;
  }

  #outputOf({ status, output, attachments = [] }: Activity, what: string): string | undefined {
    if (status === "completed") {
      this.attached.push(...attachments);
      return outputText(output);
    }
    const why = status === "interrupted" ? "A restart cut it off." : outputText(output);
    return void this.#notice("left-out", `${what} is left out. ${why}`);
  }

  #notice(code: string, text: string, level: "info" | "warning" = "warning"): void {
    const { record, scope, mask } = this.#turn;
    const message = mask.value(text);
    if (!record.events.some((event) => event.type === "notice" && event.message === message))
      scope.notice({ code, level, message });
  }
}
