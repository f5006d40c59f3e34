import { existsSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import type { JsonObject } from "@turnwise/transcript";
import type { AgentHost } from "@turnwise/transcript/provider";
import type { Calls } from "./calls.ts";
import { blocksOf, resultOf } from "./history.ts";
import type { ModHost, Row } from "./mod.ts";
import type { Project } from "./project.ts";
import type { Block, HookInput } from "./protocol.ts";

/** The mod's other end. It screens results, and judges the instruction files that load as the session goes on. */
export class Screening implements ModHost {
  /** Set while history is added, which the host has already screened. */
  seeding = false;
  readonly #host: AgentHost;
  readonly #calls: Calls;
  readonly #project: Project;
  /** The calls whose results the mod has handed us. */
  readonly #screened = new Set<string>();
  #guardsNestedFiles = false;

  constructor(host: AgentHost, calls: Calls, project: Project) {
    this.#host = host;
    this.#calls = calls;
    this.#project = project;
  }

  /** Whether each of these results has been through the mod, or has nothing in it to rewrite. */
  async areScreened(calls: NonNullable<HookInput["tool_calls"]>): Promise<boolean> {
    for (const { tool_use_id: id, tool_name: name, tool_response: content } of calls) {
      if (this.#screened.delete(id) || this.#calls.isHostTool(name)) continue;
      if (await this.#screen(content)) return false;
    }
    return true;
  }

  /** Once, if a tool is about to run and the mod has not called: settings that keep sub-folders' instructions from loading. */
  settingsWithoutMod(): JsonObject | undefined {
    if (this.#guardsNestedFiles) return undefined;
    this.#guardsNestedFiles = true;
    return {
      claudeMdExcludes: [`${this.#project.folder.replaceAll("\\", "/").replace(/[*?()[\]{}+@!|]/g, "?")}/*/**`],
    };
  }

  async rewrite({ name, origin, content }: Row): Promise<Block[] | undefined> {
    // A sub-folder's `AGENTS.md` comes from a built-in plugin.
    if (name === "nested_memory" || origin === "plugin") {
      const text = content.map((block) => block.text).join("\n");
      const paths = [...text.matchAll(/Contents of (.+):$/gm)].map(([, path = ""]) => path).filter(existsSync);
      const isUnnamed = name === "nested_memory" && paths.length === 0;
      return isUnnamed || (await this.refuse(paths)).length > 0 ? [] : undefined;
    }
    if (this.seeding) return undefined;
    if (!content.some(({ type }) => type === "tool_result")) return this.#screen(content);
    const blocks = await Promise.all(content.map((block) => this.#block(block)));
    return isDeepStrictEqual(blocks.flat(), content) ? undefined : blocks.flat();
  }

  async #block(block: Block): Promise<Block[]> {
    if (block.type !== "tool_result") return (await this.#screen([block])) ?? [block];
    const id = block.tool_use_id ?? "";
    this.#screened.add(id);
    if (block.is_error) this.#calls.noteFailure(id);
    // The gate has screened a host tool's result.
    if (this.#calls.isHostTool(this.#calls.nameOf(id))) return [block];
    return [{ ...block, content: (await this.#screen(block.content)) ?? block.content }];
  }

  /** The blocks as the model may read them, or `undefined` if that is as they are. A mod can drop media, not change it. */
  async #screen(content: Block["content"]): Promise<Block[] | undefined> {
    const result = resultOf({ type: "tool_result", content });
    const { text, attachments = [] } = await this.#host.screen(result);
    const others = blocksOf(content).filter(({ type, source }) => type !== "text" && source?.type !== "text");
    const kept = others.filter(({ source }) => !source || attachments.some(({ data }) => data === source.data));
    if (text === result.text && kept.length === others.length) return undefined;
    return [{ type: "text", text: text.trim() ? text : "(no output)" }, ...kept];
  }

  async refuse(paths: string[]): Promise<string[]> {
    this.#guardsNestedFiles = true;
    const refused: string[] = [];
    for (const path of paths) if (!(await this.#project.mayLoad(path))) refused.push(path);
    return refused;
  }
}
