import type { Plugin } from "@turnwise/core";
import { fileTools } from "@turnwise/tools/fs";
import { terminalTools } from "@turnwise/tools/terminal";
import { webTools } from "@turnwise/tools/web";
import type { Tool } from "@turnwise/transcript/plugin";
import type { Provider } from "@turnwise/transcript/provider";
import type { Environment } from "./environment.ts";
import { areAllAgents } from "./references.ts";

/** Offers the file, terminal and web tools, except in a turn that only agents work on: they bring their own. */
export function toolbox(env: Environment, providers: readonly Provider[]): Plugin {
  const own = [...fileTools({}), ...terminalTools({}), ...webToolsFor(env)];
  return {
    name: "toolbox",
    tools: (tools, { model }) => (areAllAgents(model, providers) ? tools : [...tools, ...own]),
  };
}

/** A project's key for one search engine must not take searches away from the user's own. */
function webToolsFor(env: Environment): Tool[] {
  const own = webTools({ env: process.env });
  return own.some(({ name }) => name === "web_search") ? own : webTools({ env });
}
