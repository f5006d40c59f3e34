import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { git, lines, put, read, setUp, treeOf } from "./support.ts";

const hooks = ["post-checkout", "post-index-change", "reference-transaction", "pre-commit", "post-commit"];

test("no program of the project's runs, and the repository is not written, whatever settings and variables say", async () => {
  const attributes = "*.txt text eol=lf diff=mine merge=mine\n*.secret filter=mine\n";
  const content = {
    "a.txt": lines(),
    "b.secret": "plain",
    ".gitattributes": attributes,
    ".gitignore": "*.log",
    "x.log": "",
  };
  const { base, root, home, files, folder, act, undo } = setUp(content, { repository: true });
  put(root, { "b.secret": "stashed" });
  git(root, "stash");
  put(root, { staged: "staged", "crlf.txt": "a\r\n" });
  git(root, "add", "staged");

  const [program, mark] = [join(base, "program"), join(base, "ran")];
  for (const path of [program, ...hooks.map((hook) => join(root, ".git/hooks", hook))]) {
    fs.writeFileSync(path, `#!/bin/sh\necho "$0" >> ${mark}\n`, { mode: 0o755 });
  }
  const settings = `
    [core]\nfsmonitor = ${program}\nautocrlf = true\nsafecrlf = true\nsplitIndex = true\npager = ${program}
    [filter "mine"]\nclean = ${program}\nsmudge = ${program}
    [diff]\nexternal = ${program}\nnoprefix = true\n[diff "mine"]\ntextconv = ${program}
    [merge "mine"]\ndriver = ${program}\n[commit]\ngpgSign = true\n[gpg]\nprogram = ${program}
    [color]\nui = always\n[user]\nname = Ada\nemail = ada@example.com\n`;
  put(home, { ".gitconfig": settings });
  fs.appendFileSync(join(root, ".git/config"), settings);
  vi.stubEnv("GIT_DIR", join(root, ".git"));
  vi.stubEnv("GIT_INDEX_FILE", join(root, ".git/index"));
  vi.stubEnv("GIT_OBJECT_DIRECTORY", join(root, ".git/objects"));
  vi.stubEnv("GIT_WORK_TREE", home);
  vi.stubEnv("GIT_EXTERNAL_DIFF", program);
  const repository = treeOf(join(root, ".git"));

  const span = await act(() => put(root, { "a.txt": lines({ 0: "agent" }), "b.secret": "new", "crlf.txt": "b\r\n" }));
  expect((await files.changes(folder, [span])).at(-1)?.patch).toContain("-a\r\n+b\r\n");
  put(root, { "a.txt": lines({ 0: "agent", 9: "user" }) });
  await undo(span);
  expect(["a.txt", "b.secret", "crlf.txt"].map((path) => read(root, path))).toEqual([
    lines({ 9: "user" }),
    "plain",
    "a\r\n",
  ]);
  expect(treeOf(join(root, ".git"))).toEqual(repository);

  const work = await files.isolate(folder);
  expect(treeOf(work)).toEqual({ ...treeOf(root), "/x.log": undefined });
  put(work, { "a.txt": lines({ 3: "isolated", 9: "user" }) });
  expect((await files.merge(folder, { branch: "done" })).paths).toEqual(["a.txt"]);
  expect(git(root, "log", "-1", "--format=%an", "done")).toBe("Ada");
  put(work, { "b.secret": "would be committed in the clear" });
  await expect(files.merge(folder, { branch: "done" })).rejects.toThrow('b.secret needs the git filter "mine"');
  await files.merge(folder, {});
  expect(await files.erase("chat")).toEqual([]);

  const now = treeOf(join(root, ".git"));
  expect(now).toMatchObject(repository);
  const added = Object.keys(now).filter((path) => !(path in repository) && !path.startsWith("/objects/"));
  expect(added.sort()).toEqual(["/logs/refs/heads/done", "/refs/heads/done"]);
  expect(fs.existsSync(mark)).toBe(false);
});
