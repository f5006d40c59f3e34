import { expect, test } from "vitest";
import { toolSwitches } from "./choices.ts";

const tools = ["fs_read", "notes_add", "notes_find"].map((name) => ({ name }));
const deny = { tool: "fs_read", decision: "deny" };

test.each([
  ["a server's tools", [], { tools: [], servers: ["notes"] }, ["fs_read"]],
  ["one tool", [], { tools: ["notes_add"], servers: [] }, ["fs_read", "notes_find"]],
  ["a tool that is always denied", [deny], undefined, ["notes_add", "notes_find"]],
  [
    "no tool that is denied only sometimes",
    [{ ...deny, match: "a" }],
    undefined,
    ["fs_read", "notes_add", "notes_find"],
  ],
])("the switches leave out %s", (_behaviour, policy, off, expected) => {
  const plugin = toolSwitches(policy, () => [{ name: "notes", tools: ["notes_add", "notes_find"] }]);
  expect(plugin.tools(tools, { metadata: { workspace: { off } } }).map(({ name }) => name)).toEqual(expected);
});
