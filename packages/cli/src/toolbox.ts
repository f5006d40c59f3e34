import type { Plugin } from "@turnwise/core";
import { fileTools } from "@turnwise/tools/fs";
import { terminalTools } from "@turnwise/tools/terminal";
import { webTools } from "@turnwise/tools/web";
import type { Environment } from "./environment.ts";

/** Offers the file, terminal and web tools, except in a turn that only agents work on: they bring their own. */
export function toolbox(env: Environment, bringsOwnTools: (reference: string) => boolean): Plugin {
  const own = [...fileTools({}), ...terminalTools({}), ...webTools({ env })];
  return {
    name: "toolbox",
    tools: (tools, { model }) => (model.length > 0 && model.every(bringsOwnTools) ? tools : [...tools, ...own]),
  };
}
