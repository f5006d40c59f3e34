import { createRequire } from "node:module";
import { messageOf, TurnwiseError } from "@turnwise/transcript";
import { untilAborted } from "../gate/abort.ts";

const MAX_HEAP_MB = 1024;

/** Text rather than a file of its own, which a host's bundler would leave behind. */
const WORKER_SOURCE = `
  const { parentPort, workerData } = require("node:worker_threads");
  import(require("node:url").pathToFileURL(workerData.library).href)
    .then(({ extractText, getDocumentProxy }) => getDocumentProxy(workerData.data, { verbosity: 0 }).then(extractText))
    .then(({ text }) => parentPort.postMessage({ text }), (error) => parentPort.postMessage({ problem: error.message }));
`;

/**
 * One string for each page. A scanned page has no text, and gives an empty one. It runs on a thread of its own, and
 * rejects with `invalid-input` for a damaged or locked file, or after `timeoutMs` (two minutes by default).
 */
export async function pdfToPages(
  bytes: Uint8Array,
  { signal, timeoutMs = 120_000 }: { signal?: AbortSignal; timeoutMs?: number } = {},
): Promise<string[]> {
  const deadline = AbortSignal.timeout(timeoutMs);
  const stop = signal ? AbortSignal.any([signal, deadline]) : deadline;
  // The library takes over the buffer that it is given.
  const data = new Uint8Array(bytes);
  const library = findLibrary();
  try {
    return await (library ? readInWorker(data, library, stop) : untilAborted(stop, readHere(data)));
  } catch (cause) {
    signal?.throwIfAborted();
    const [why, remedy] = deadline.aborted
      ? [`it takes over ${timeoutMs} ms`, "Use a shorter document."]
      : [messageOf(cause), "Use a whole copy with no password."];
    throw new TurnwiseError({ code: "invalid-input", problem: `The PDF cannot be read (${why}).`, remedy, cause });
  }
}

/** A bundle has the library inside it, where a worker cannot load it. */
function findLibrary(): string | undefined {
  try {
    const path = createRequire(import.meta.url).resolve("unpdf");
    return process.getBuiltinModule("node:fs").existsSync(path) ? path : undefined;
  } catch {
    return undefined;
  }
}

async function readInWorker(data: Uint8Array<ArrayBuffer>, library: string, signal: AbortSignal): Promise<string[]> {
  const worker = new (process.getBuiltinModule("node:worker_threads").Worker)(WORKER_SOURCE, {
    eval: true,
    execArgv: [],
    env: {},
    workerData: { data, library },
    transferList: [data.buffer],
    resourceLimits: { maxOldGenerationSizeMb: MAX_HEAP_MB },
  });
  const answer = new Promise<{ text?: string[]; problem?: string }>((resolve, reject) => {
    worker.on("message", resolve).on("error", reject);
    worker.on("exit", () => resolve({ problem: "its reader stopped" }));
  });
  const { text, problem } = await untilAborted(signal, answer).finally(() => worker.terminate());
  if (!text) throw new Error(problem);
  return text;
}

async function readHere(data: Uint8Array): Promise<string[]> {
  const { extractText, getDocumentProxy } = await import("unpdf");
  const document = await getDocumentProxy(data, { verbosity: 0 });
  return (await extractText(document).finally(() => document.loadingTask.destroy())).text;
}
