// Undoes a span or merges, in a process that dies at one rename in the project, or whose disk refuses that rename.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { checkpoints } from "@turnwise/files";

const { dir, folder, span, failure, failsAt } = JSON.parse(process.argv[2] ?? "");
const rename = fs.renameSync;
fs.renameSync = (from, to) => {
  if (String(to).endsWith(failsAt)) {
    if (failure === "crash") process.kill(process.pid, "SIGKILL");
    throw Object.assign(new Error(`EBUSY: resource busy or locked, rename '${to}'`), { code: "EBUSY" });
  }
  rename(from, to);
};
syncBuiltinESMExports();

const files = checkpoints({ dir });
const work = span ? files.revert(folder, [span], { preview: false }) : files.merge(folder, {});
await work.catch((error) => console.log(error.code, error.message));
