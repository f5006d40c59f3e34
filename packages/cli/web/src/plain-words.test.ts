import { expect, test } from "vitest";
import { siblingsAt } from "./chat/versions.ts";
import { distinctName, formatMoment, matches } from "./format.ts";
import { sentencesOf } from "./plain-words.ts";
import { rowsOf } from "./transcript/rows.ts";

const said = (code, problem, remedy) => sentencesOf({ code, message: `${problem} ${remedy}`, remedy });

test("a remedy for a programmer gives way to one for a person", () => {
  expect([
    said("unknown-model", 'There is no provider "x".', "GET /api/acp/agents lists them."),
    said("timeout", "It stalled.", "Check the server, or raise `idleTimeoutMs` for a slow model."),
    said("invalid-config", "The working directory /a does not exist.", "Create it, or pass another `cwd`."),
    said("cli-crashed", "It ended.", "Send again, or call continue()."),
    said("over-budget", "It is spent.", "To go on, call continue() with a new `budget`."),
    said("not-signed-in", "Codex is signed out.", "Run `codex login`."),
    said("quota-exceeded", "It is spent until 2026-01-02T03:04:05.000Z.", "Wait for it, or list a fallback model."),
    said("invalid-input", "/a is not a git repository.", "Merge without `branch`."),
  ]).toEqual([
    'There is no provider "x". Pick another agent or model.',
    "It stalled. Check the server.",
    "The folder /a is gone. Put it back, or choose another folder.",
    "It ended. Try again.",
    "It is spent. To go on, send another message.",
    "Codex is signed out. Run `codex login`.",
    `It is spent until ${formatMoment(Date.UTC(2026, 0, 2, 3, 4))}. Wait for it, or pick another agent or model.`,
    "/a is not a git repository. Use Merge instead.",
  ]);
});

test("a limit says how long its window is, and when it lifts", () => {
  const problem = 'Blocked by the rule "limits.user.costUsd": this user has reached 20 US dollars in 86400 seconds.';
  expect(said("blocked", problem, "Try again after 2026-01-02T03:04:05.000Z, or have the limit raised.")).toBe(
    `You have reached the limit of 20 US dollars in 24 hours. Try again after ${formatMoment(Date.UTC(2026, 0, 2, 3, 4))}, or raise the limit in turnwise.toml.`,
  );
});

test("notices do not stack", () => {
  const notice = (id, code, message) => ({ id, type: "marker", event: { type: "notice", code, message } });
  const entries = [
    notice("a", "x", "Same"),
    notice("b", "x", "Same"),
    notice("c", "retry", "1"),
    notice("d", "retry", "2"),
  ];
  const shown = (error?) => rowsOf({ id: "t", input: [], entries, error }).map(({ key }) => key);
  expect([shown(), shown({ code: "rate-limited" })]).toEqual([
    ["t/a", "t/d", "t end"],
    ["t/a", "t end"],
  ]);
});

test("folders of one name are told apart, and a search ignores accents and order", () => {
  const paths = ["/work/client-a/app", "/work/client-b/app", "/work/shop"];
  expect(paths.map((path) => distinctName(path, paths))).toEqual(["client-a/app", "client-b/app", "shop"]);
  expect(["draft resume", "resumes"].map((search) => matches("Résumé draft", search))).toEqual([true, false]);
});

test("a conversation that branched further on shows the version that it came from", () => {
  const versions = [
    { conversationId: "b", sourceId: "a", afterTurnId: null },
    { conversationId: "c", sourceId: "b", afterTurnId: "turn" },
  ];
  expect(["a", "b", "c"].map((id) => siblingsAt(versions, id, null)?.index)).toEqual([0, 1, 1]);
  expect(siblingsAt(versions, "c", "turn")).toEqual({ ids: ["b", "c"], index: 1 });
});
