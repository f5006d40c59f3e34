import { once } from "node:events";
import { fstatSync } from "node:fs";
import { TurnwiseError } from "@turnwise/transcript";

const MAX_BYTES = 32_000_000;
const SOCKET_WAIT_MS = 1000;

/** What was piped or redirected in, if anything. */
export async function pipedInput({ required }: { required: boolean }): Promise<string> {
  const { stdin } = process;
  if (stdin.isTTY) return "";
  // A program that starts us often leaves a socket open here and never writes to it. A shell's pipe is not a socket.
  if (!required && fstatSync(0).isSocket()) {
    const speaks = await once(stdin, "readable", { signal: AbortSignal.timeout(SOCKET_WAIT_MS) }).catch(() => false);
    if (!speaks) stdin.destroy();
    if (!speaks || stdin.readableEnded) return "";
  }
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stdin) {
    size += chunk.length;
    if (size > MAX_BYTES)
      throw new TurnwiseError({
        code: "invalid-input",
        problem: `The piped input is over ${MAX_BYTES} bytes.`,
        remedy: "Name the file in the prompt instead.",
      });
    chunks.push(chunk);
  }
  const bytes = Buffer.concat(chunks);
  if (!bytes.includes(0)) return new TextDecoder().decode(bytes);
  throw new TurnwiseError({
    code: "invalid-input",
    problem: "The piped input is not UTF-8 text.",
    remedy: "Convert it, or name the file in the prompt instead.",
  });
}
