/**
 * A mod, which is a plugin whose code runs inside Claude Code. It hands us what is about to join the model's context.
 * A `PostToolUse` hook would not do: it cannot rewrite the output of a command that failed.
 */
import { rmSync } from "node:fs";
import { mkdir, mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { type Loopback, listenOnLoopback } from "../agent/loopback/server.ts";
import type { Block } from "./protocol.ts";

/** Something that is about to be added to the conversation. */
export interface Row {
  /** For an attachment, its type. */
  name?: string;
  /** What caused it, such as `tool` or `task-notification`. */
  origin: string;
  content: Block[];
}

/** What the mod asks of the host. */
export interface ModHost {
  /** Gives the row's new blocks, or `undefined` to leave them. */
  rewrite(row: Row): Promise<Block[] | undefined>;
  /** Gives those of the instruction files that may not be sent. */
  refuse(paths: string[]): Promise<string[]>;
}

/** It calls over loopback: a call of an MCP tool would pass the user's hooks and rules, which may change or deny it. */
export class Mod {
  /** Until this is set, whatever the mod asks about is withheld. */
  host: ModHost | undefined;
  /** A private folder, for `--plugin-dir`. */
  readonly folder: string;
  #loopback: Loopback | undefined;

  private constructor(folder: string) {
    this.folder = folder;
  }

  /** Where it calls. */
  get url(): string {
    return this.#loopback?.url ?? "";
  }

  static async write(): Promise<Mod> {
    const mod = new Mod(await mkdtemp(join(tmpdir(), "turnwise-claude-")));
    try {
      mod.#loopback = await listenOnLoopback((request) => mod.#answer(request));
      for (const [name, text] of Object.entries(filesFor(mod.#loopback))) {
        await mkdir(dirname(join(mod.folder, name)), { recursive: true, mode: 0o700 });
        await writeFile(join(mod.folder, name), text, { mode: 0o600 });
      }
      return mod;
    } catch (error) {
      mod.remove();
      throw error;
    }
  }

  /** Does not wait, as the host may exit as soon as the agent has. */
  remove(): void {
    void this.#loopback?.close();
    try {
      rmSync(this.folder, { recursive: true, force: true });
    } catch {
      // It holds nothing of the conversation.
    }
  }

  async #answer({ row, paths }: { row?: unknown; paths?: unknown }): Promise<object> {
    if (!this.host) throw new Error("The session is not open yet.");
    return row
      ? { content: await this.host.rewrite(row as Row) }
      : { refused: await this.host.refuse(paths as string[]) };
  }
}

function filesFor({ url, authorization }: Loopback): Record<string, string> {
  return {
    ".claude-plugin/plugin.json": JSON.stringify({ name: "turnwise", version: "1.0.0" }),
    "hooks/hooks.json": JSON.stringify({ modules: ["./register.js"] }),
    "hooks/register.js": `const host = ${JSON.stringify({ url, authorization })};\n${source}`,
  };
}

/** Claude Code passes over a hook that fails, so each has a `catch` that withholds. */
const source = `
const quotesFiles = ["nested_memory", "file", "edited_text_file", "edited_image_file", "diagnostics", "task_status"];
const withheld = "This was withheld, because the host could not check it.";

async function ask($, request) {
  const init = { method: "POST", headers: { authorization: host.authorization }, timeoutMs: 600000 };
  return JSON.parse((await $.http.fetch(host.url, { ...init, body: JSON.stringify(request) })).text);
}

function withhold(block) {
  return block.type === "tool_result" ? { ...block, content: withheld } : { type: "text", text: withheld };
}

export function register(on) {
  let isKnown = false;
  on("session.append", async ($, event, next) => {
    const { door, origin, message } = event;
    // The host learns that the mod runs before the first tool does.
    if (!isKnown && door === "prompt") isKnown = await ask($, { paths: [] }).then(() => true, () => false);
    const isResult = door === "tool-result" || door === "tool-message" || origin.kind === "task-notification";
    const isFile = quotesFiles.includes(message.name) || (door === "hook-context" && origin.kind === "plugin");
    if (door === "queue" || !(isResult || isFile)) return next(event);
    const { content } = await ask($, { row: { name: message.name, origin: origin.kind, content: message.content } });
    return next(content ? { ...event, message: { ...message, content } } : event);
  }).catch(($, event, next) =>
    next({ ...event, message: { ...event.message, content: event.message.content.map(withhold) } }),
  );

  on("prompt.context", async ($, event, next) => {
    const context = await next(event);
    const files = context.instructionFiles ?? event.instructionFiles ?? [];
    const paths = files.filter(({ kind }) => kind === "project" || kind === "local").map(({ path }) => path);
    if (paths.length === 0) return context;
    const { refused } = await ask($, { paths });
    return { ...context, instructionFiles: files.filter(({ path }) => !refused.includes(path)) };
  }).catch(($, event) => ({ blocks: event.blocks.filter(({ name }) => name !== "claudeMd") }));
}
`;
