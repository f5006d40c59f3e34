import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratch, serve, source, start } from "../cli/support.ts";

test("the chat remembers across a restart", async () => {
  const [server, cwd] = [await serve(({ messages }) => `${messages.length} so far`), scratch()];
  const chat = (input) => start([...source("examples/chat.ts"), server.baseURL, "m1"], { cwd, input });
  expect(await chat("a\nb\n")).toEqual({ stdout: "> 1 so far\n> 3 so far\n> ", stderr: "", code: 0 });
  expect((await chat("c\n")).stdout).toContain("5 so far");
});

test("the approval waits for a second process", async () => {
  const cwd = scratch();
  expect((await start(source("examples/approval.ts"), { cwd })).stdout).toContain("is waiting");
  expect(await start([...source("examples/approval.ts"), "allow"], { cwd })).toEqual({
    stdout: "Refunded 40.\n",
    stderr: "",
    code: 0,
  });
});

test("the team refactors through architect and coder, one approval per edit", async () => {
  const use = (name, input) => ({ calls: [{ name, input }] });
  const server = await serve([
    use("delegate", { role: "architect", task: "Design it" }),
    use("fs_read", { path: "cart.js" }),
    "Rename both.",
    use("delegate", { role: "coder", task: "Rename both" }),
    use("fs_patch", { path: "cart.js", oldText: "let a", newText: "let total" }),
    use("fs_patch", { path: "cart.js", oldText: "let b", newText: "let count" }),
    "One edit was refused.",
    "Half done.",
  ]);
  const cwd = scratch();
  writeFileSync(join(cwd, "cart.js"), "let a;\nlet b;\n");
  const { stdout } = await start([...source("examples/team.ts"), "cart.js", server.baseURL, "m1"], {
    cwd,
    input: "y\nn\n",
  });
  expect(stdout).toMatch(
    /\+let total;.*The coder wants.*\+let count;.*architect: completed\ncoder: completed\nHalf done\./s,
  );
  expect(readFileSync(join(cwd, "cart.js"), "utf8")).toBe("let total;\nlet b;\n");
});
