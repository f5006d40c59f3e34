import { resolve } from "node:path";
import type { Action } from "@turnwise/transcript";

/** What running a line in `folder` does. An allowed `npm test` is not thereby allowed in any folder. */
export function commandActions(line: string, cwd: string, folder = cwd): Action[] {
  const start = resolve(cwd, folder);
  if (start === resolve(cwd)) return [{ effect: "command", target: line }];
  return [
    { effect: "command", target: line, cwd: start },
    { effect: "read", target: start },
  ];
}
