import { join } from "node:path";
import { sandbox } from "@turnwise/process/sandbox";
import type { Sandbox } from "@turnwise/transcript/sandbox";
import type { Config } from "./config/schema.ts";
import { dataFolder } from "./environment.ts";

/** The sandbox with the file's settings, whether or not it is switched on. */
export function sandboxOf({ sandbox: settings }: Config): Sandbox {
  return sandbox({
    allowWrite: settings?.allow_write,
    denyRead: settings?.deny_read,
    dir: join(dataFolder(), "sandbox"),
  });
}
