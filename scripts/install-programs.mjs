// Installs the real programs that the tests drive. Each installer does nothing if its programs are there.
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";

const installers = join(import.meta.dirname, "programs");
for (const file of readdirSync(installers).filter((name) => name.endsWith(".mjs"))) {
  const { status } = spawnSync(process.execPath, [join(installers, file)], {
    cwd: join(installers, "..", ".."),
    stdio: "inherit",
  });
  if (status === 0) continue;
  console.error(`Failed: ${file}`);
  process.exit(status ?? 1);
}
