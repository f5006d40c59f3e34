import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { AgentHost } from "@turnwise/transcript/provider";
import { expect, onTestFinished, test } from "vitest";
import { isProjectTrusted, type Project } from "./trust.ts";

type Given = Partial<Project> & { trustProject?: boolean; answer?: "allow" | "deny" };

const unskippable = ["plugin.js"];
const cases: [behaviour: string, given: Given, outcome: boolean | string, seen: string[]][] = [
  ["skips what it can, and says so", {}, false, ["notice"]],
  ["says nothing of a folder with nothing to load", { skippable: [] }, false, []],
  ["follows the agent's own record", { trustedInAgent: true, unskippable }, true, []],
  ["lets the option grant trust", { trustProject: true, unskippable }, true, []],
  ["lets the option overrule the record", { trustProject: false, trustedInAgent: true }, false, []],
  ["asks about what it cannot skip", { unskippable, answer: "allow" }, true, ["trust_project", "activity.upsert"]],
  ["fails if that is refused", { unskippable, answer: "deny" }, "project-untrusted", ["trust_project"]],
  ["does not ask what the option has answered", { unskippable, trustProject: false }, "project-untrusted", []],
];

test.each(cases)("%s", async (_behaviour, { trustProject, answer = "deny", ...project }, outcome, expected) => {
  const seen: string[] = [];
  const host: Partial<AgentHost> = {
    emit: ({ type }) => void seen.push(type),
    async authorize({ name }) {
      seen.push(name);
      return { decision: answer };
    },
  };
  const folder = { cwd: "/work", skippable: ["settings.json"], ...project };
  const trusted = isProjectTrusted({ name: "Acme", command: "acme" }, { trustProject }, host as AgentHost, folder);
  expect([await trusted.catch(({ code }) => code), seen]).toEqual([outcome, expected]);
});

test.each([
  ["/work", undefined, true],
  ["/other", undefined, false],
  ["/work", false, false],
])("when only /work is trusted, %s with trustProject %s is %s", async (cwd, trustProject, outcome) => {
  const options = { trustProject, trustsFolder: (folder: string) => folder === "/work" };
  const project = { cwd, skippable: [] };
  expect(await isProjectTrusted({ name: "Acme", command: "acme" }, options, {} as AgentHost, project)).toBe(outcome);
});

test.each([
  ["npx", "node_modules/@acme/cli/package.json", "project-untrusted"],
  ["/usr/bin/npx", ".npmrc", "project-untrusted"],
  ["bunx", "package.json", "project-untrusted"],
  ["npx", "node_modules/other/package.json", false],
  ["npx", "../.npmrc", false],
  ["acme", ".npmrc", false],
])("started by %s in a folder with %s: %s", async (command, name, outcome) => {
  const home = mkdtempSync(join(tmpdir(), "trust-"));
  onTestFinished(() => rmSync(home, { recursive: true }));
  const cwd = join(home, "repo", "app");
  const file = join(home, "repo", name);
  for (const folder of [cwd, dirname(file)]) mkdirSync(folder, { recursive: true });
  writeFileSync(file, '{ "name": "@acme/cli", "bin": "cli.js" }');
  const options = { command, args: ["-y", "@acme/cli@1.2.0", "--acp"], env: { HOME: home }, trustProject: false };
  const trusted = isProjectTrusted({ name: "Acme", command }, options, {} as AgentHost, { cwd, skippable: [] });
  expect(await trusted.catch(({ code }) => code)).toBe(outcome);
});
