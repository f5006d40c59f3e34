import { expect, test } from "vitest";
import { createUpdates } from "./updates.ts";

const delta = (text) => ({ type: "content.delta", itemId: "i", text });
const completed = (text) => ({ type: "item.completed", itemId: "i", kind: "content", text });
const upsert = (status) => ({ type: "activity.upsert", activity: { id: "a", name: "bash", status } });
const opened = (activityId) => ({
  type: "request.opened",
  request: { id: "r", kind: "approval", tool: "bash", activityId },
});
const resolved = { type: "request.resolved", requestId: "r", answer: { decision: "allow" } };

test.each([
  ["streamed text is not repeated", [delta("a"), delta("b"), completed("ab")], ["text a", "text b", "text-end i"]],
  ["pruned deltas are made up for", [delta("a"), completed("abc")], ["text a", "text bc", "text-end i"]],
  ["a trimmed ending is no rewrite", [delta("a\n"), completed("a")], ["text a\n", "text-end i"]],
  [
    "rewritten text starts again",
    [delta("a"), completed("b")],
    ["text a", "text-discarded i", "text b", "text-end i-final"],
  ],
  [
    "a call begins and ends once",
    ["pending", "running", "running", "completed", "completed"].map(upsert),
    ["call a", "result a"],
  ],
  ["a denied call still begins", [upsert("denied")], ["call a", "result a"]],
  [
    "a request takes its own call",
    [upsert("waiting"), opened("a"), resolved, upsert("completed")],
    ["request a", "result a"],
  ],
  [
    "a sub-agent's request gets a call",
    [upsert("running"), opened("nested"), resolved],
    ["call a", "request r", "result r"],
  ],
])("%s", (_name, events, expected) => {
  const updates = events.flatMap(createUpdates());
  expect(updates.map(({ type, text, id, activity }) => `${type} ${text ?? id ?? activity.id}`)).toEqual(expected);
});
