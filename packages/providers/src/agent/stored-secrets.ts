import { readFileSync } from "node:fs";
import { secretsIn, withoutScheme } from "@turnwise/transcript/secrets";

/** `"name": "value"` in JSON, with comments or without, and `NAME=value` in a `.env` file. */
const SETTING = /"([\w-]+)"\s*:\s*"([^"\\\n]+)"|^(?:export +)?(\w+) *= *["']?([^\s"']+)/gm;
/** What sign-ins call their tokens, besides the names that say "key" or "token". */
const TOKEN_NAME = /^(access|refresh|authorization)$/i;

/** The keys and tokens in an agent's own files, and in settings given as text. A missing file is passed over. */
export function secretsInFiles(files: readonly string[], texts: readonly (string | undefined)[] = []): string[] {
  const settings = [...files.map(contentOf), ...texts].join("\n").matchAll(SETTING);
  return [...settings].flatMap((match) => {
    const [name, value] = [match[1] ?? match[3] ?? "", withoutScheme(match[2] ?? match[4] ?? "")];
    const isReference = /^(\{(env|file):|\$|[A-Z]+(_[A-Z\d]+)+$)/.test(value);
    return isReference ? [] : secretsIn({ [TOKEN_NAME.test(name) ? "TOKEN" : name]: value });
  });
}

function contentOf(file: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch {
    return "";
  }
}
