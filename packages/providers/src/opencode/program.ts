import type { Program } from "../agent/index.ts";

export const program: Program = {
  name: "OpenCode",
  command: "opencode",
  install: "npm install -g opencode-ai",
  signIn: "opencode auth login",
  testedVersion: "1.19.5",
};
