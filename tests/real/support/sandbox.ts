/** Importing this puts the pinned bubblewrap on the PATH. */
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { folder } from "../../toolbox/support/harness.ts";

export const bubblewrap = join(import.meta.dirname, "../../../.toolchain/bubblewrap/bin");
process.env.PATH += delimiter + bubblewrap;

/** A server's certificate for names such as `IP:127.0.0.1`. A client is told to trust `file`. */
export function certificateFor(names: string[]) {
  const [key, file] = ["key.pem", "cert.pem"].map((name) => join(folder(), name)) as [string, string];
  const extensions = [`subjectAltName=${names.join()}`, "basicConstraints=CA:FALSE"].flatMap((each) => [
    "-addext",
    each,
  ]);
  const kind = ["-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", "/CN=Model"];
  execFileSync("openssl", ["req", ...kind, ...extensions, "-keyout", key, "-out", file], { stdio: "ignore" });
  return { key: readFileSync(key), cert: readFileSync(file), file };
}
