import { execFile, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, expect, test } from "vitest";

const folder = mkdtempSync(join(tmpdir(), "turnwise-"));
afterAll(() => rmSync(folder, { recursive: true }));
const onSmallDisk = ["-rm", "sh", "-c", 'mount -t tmpfs -o size=80m tmpfs "$0" && exec "$@"', folder];
// It takes Linux, with user namespaces allowed.
const canMount = spawnSync("unshare", [...onSmallDisk, "true"]).status === 0;

test.runIf(canMount)(
  "on a full disk, a conversation of any size is deleted and erased, with its audit entry",
  async () => {
    const program = [
      process.execPath,
      "--conditions=@turnwise/source",
      join(import.meta.dirname, "full-disk.ts"),
      folder,
    ];
    const { stdout } = await promisify(execFile)("unshare", [...onSmallDisk, ...program], { timeout: 50_000 });
    expect(JSON.parse(stdout)).toEqual({
      failure: "store-full",
      conversations: ["kept"],
      deletions: ["large", "cut"],
      afterwards: "ok",
      holding: [],
    });
  },
);
