import type { AgentHost } from "@turnwise/transcript/provider";
import { expect, test } from "vitest";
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
