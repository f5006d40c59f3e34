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

/** `name: value` or `name=value`, as JSON, YAML and `.env` files write them. */
const ENTRY = /\b([\w-]{1,80})["']?[ \t]*[:=][ \t]*["']?(?:Bearer )?([\w.~+/=:|-]+)/g;

/** The keys and tokens in settings of any of those formats. */
export function secretsInText(text: string): string[] {
  const secrets = [...text.matchAll(ENTRY)].flatMap(([, name = "", value]) =>
    secretsIn({ [/^(access|refresh|authorization)$/i.test(name) ? "token" : name]: value }),
  );
  // A setting may give the name of a variable or of a field, such as `max_tokens`, in place of a secret.
  return [...new Set(secrets)].filter((secret) => !/^([A-Z]+(_[A-Z\d]+)+|[a-z]+(_[a-z]+)+)$/.test(secret));
}
