import { expect, test } from "vitest";
import { chooseHost } from "./routing.ts";

const hosts = [
  { name: "a", agents: ["codex"], folders: ["/srv/shop"] },
  { name: "b", agents: ["codex", "pi"], folders: ["/srv/blog/", "C:\\work"] },
  { name: "c", agents: ["claude-code"], folders: ["/"] },
];

test.each<[string, string[], string, string | undefined]>([
  ["the folder itself", ["codex"], "/srv/shop", "a"],
  ["a folder inside", ["codex"], "/srv/blog/posts", "b"],
  ["a Windows folder", ["pi"], "C:\\work\\app", "b"],
  ["no host for a folder that only starts alike", ["codex"], "/srv/shopping", undefined],
  ["no host that has the folder but not the agent", ["pi"], "/srv/shop", undefined],
  ["the first provider of a list that has a host", ["local", "claude-code", "codex"], "/srv/shop", "c"],
])("chooses %s", (_what, providers, cwd, name) => {
  expect(chooseHost(hosts, providers, "chat", cwd)?.name).toBe(name);
});

test("spreads conversations, and moves only those of a host that left", () => {
  const alike = ["a", "b", "c"].map((name) => ({ name, agents: ["codex"], folders: ["/"] }));
  const place = (live: typeof alike) =>
    Array.from({ length: 30 }, (_, id) => chooseHost(live, ["codex"], `${id}`, "/x")?.name);
  const [before, after] = [place(alike), place(alike.slice(1).reverse())];
  expect(new Set(before).size).toBe(3);
  expect(after.filter((_, id) => before[id] !== "a")).toEqual(before.filter((name) => name !== "a"));
});
