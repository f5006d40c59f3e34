import { Orchestrator } from "@turnwise/core";
import { sandbox } from "@turnwise/process/sandbox";
import { defineAgent } from "@turnwise/providers";
import type { PolicyRule } from "@turnwise/tools";
import { expect, onTestFinished, test, vi } from "vitest";

function appWith(isConfinable: boolean, policy: PolicyRule[] = []) {
  const open = vi.fn();
  const agent = defineAgent({ id: "acme", open, capabilities: { sandbox: isConfinable } });
  const app = new Orchestrator({ providers: [agent], sandbox: sandbox(), policy, allowUnenforced: ["acme"] });
  onTestFinished(() => app.close());
  return { app, open };
}

test("an agent that does not use the launcher is never opened", async () => {
  const { app, open } = appWith(false);
  expect((await app.conversation().send("Go.").result).error?.code).toBe("sandbox-unavailable");
  expect(open).not.toHaveBeenCalled();
  expect(app.policy.explain("acme").coverage.read.level).toBe("none");
});

test("a sandbox enforces denials of files and every rule on hosts, and nothing else", () => {
  const { app } = appWith(true, [
    { effect: "read", match: "a", decision: "deny" },
    { effect: "write", except: "**", decision: "deny" },
    { effect: "network", decision: "ask" },
    { effect: "read", match: "b", decision: "ask", name: "asks" },
    { effect: "write", when: () => true, decision: "deny", name: "predicate" },
    { effect: "command", match: "rm *", decision: "deny", name: "command" },
  ]);
  const { coverage, unenforced } = app.policy.explain("acme");
  expect(unenforced).toEqual(["asks", "predicate", "command"]);
  expect([coverage.read, coverage.write, coverage.network, coverage.command].map(({ level }) => level)).toEqual([
    "enforced",
    "enforced",
    "enforced",
    "none",
  ]);
});

test.each([[{ denyRead: "~/a" }], [{ denyRead: ["**/*.db"] }], [{ allowWrites: [] }]])(
  "refuses the options %j",
  (options) => {
    expect(() => sandbox(options as never)).toThrow(expect.objectContaining({ code: "invalid-config" }));
  },
);
