import type { Program } from "../options.ts";
import { configFiles } from "./files.ts";

export const program: Program = {
  name: "OpenCode",
  command: "opencode",
  install: "npm install -g opencode-ai",
  signIn: "opencode auth login",
  testedVersion: "1.19.5",
  settingsFiles: configFiles,
};
