/**
 * What a reading thread loads. It is not for hosts. Nothing below it may import another Turnwise package, which a thread
 * could not find when run from source.
 */
import { fileURLToPath } from "node:url";
import type { MessagePort } from "node:worker_threads";
import { readDocx } from "./docx.ts";
import { readHtml } from "./html.ts";
import { OverLimit } from "./over-limit.ts";
import { type PdfSetup, readPdf } from "./pdf.ts";

const MAX_CHARACTERS = 10_000_000;

const READERS = { PDF: readPdf, DOCX: readDocx, HTML: readHtml };

/** What can be read. */
export type Format = keyof typeof READERS;
/** What the reader of a format takes. */
export type Input<F extends Format> = Parameters<(typeof READERS)[F]>[0];
/** What the reader of a format gives. */
export type Output<F extends Format> = Awaited<ReturnType<(typeof READERS)[F]>>;
/** A thread's answer to one job, with the memory that it holds afterwards. */
export type Reply = ({ output: unknown } | { limit: string } | { problem: string }) & { usedMB: number };

/** Reads on the current thread. */
export async function read<F extends Format>(format: F, input: Input<F>, setup: PdfSetup = {}): Promise<Output<F>> {
  const output = await READERS[format](input as never, setup);
  const texts = "pages" in output ? output.pages : [output.text];
  const characters = texts.reduce((sum, text) => sum + text.length, 0);
  if (characters > MAX_CHARACTERS) throw new OverLimit(`${MAX_CHARACTERS} characters`);
  return output as Output<F>;
}

/** Answers the jobs that come through the port. They come one at a time. */
export function serve(port: MessagePort): void {
  // PDF.js tells of text that it had to skip only on the console. This one is the thread's own.
  const warnings = new Set<string>();
  console.warn = (message) => void (warnings.size < 100 && warnings.add(String(message)));
  console.log = console.info = console.error = (): void => {};
  // The build copies the maps here. From source, the library finds them in `pdfjs-dist`.
  const characterMaps = import.meta.url.endsWith(".ts")
    ? undefined
    : fileURLToPath(import.meta.url.replace(/[^/]*$/, "cmaps/")).replaceAll("\\", "/");

  port.on("message", async ({ format, input }) => {
    warnings.clear();
    const result = await read(format, input, { warnings, characterMaps }).then(
      (output) => ({ output }),
      (error) => (error instanceof OverLimit ? { limit: error.limit } : { problem: String(error?.message ?? error) }),
    );
    const { heapUsed, external } = process.memoryUsage();
    port.postMessage({ ...result, usedMB: (heapUsed + external) / 2 ** 20 } satisfies Reply);
  });
}
