import { TurnwiseError } from "@turnwise/transcript";
import { type Origin, Refusal, refusalError } from "./errors.ts";
import { type HttpModelOptions, invalidOption } from "./options.ts";

/** A reply that has begun. `read` resolves at its end and rejects if it is cut. */
export interface Source<Piece> {
  read(onPiece: (piece: Piece) => void): Promise<void>;
}

/** Takes a successful reply's body. What it throws ends the request. */
export interface Sink<Piece = string> {
  readonly done?: boolean;
  push(piece: Piece): void;
  end(): unknown;
}

export interface Exchange<Piece> {
  open(signal: AbortSignal): Promise<Source<Piece>>;
  sink: Sink<Piece>;
  origin: Origin;
  /** Gives a code to what `open` or its source threw. */
  errorOf(origin: Origin, error: unknown, answered: boolean): TurnwiseError;
  signal?: AbortSignal | undefined;
  /** Shortens both timeouts, for a question that any live server answers at once. */
  timeoutMs?: number | undefined;
}

interface Limits {
  idleTimeoutMs: number;
  firstByteTimeoutMs: number;
}

type Stop = (reason: unknown) => void;

/** After its last frame, a reply gets this long to end by itself, which lets its socket be used again. */
const drainMs = 200;

/** The longest delay that `setTimeout` takes. */
const maxDelayMs = 2 ** 31 - 1;

/** One provider's requests in flight, whoever sends them: we, a vendor's client or an AI SDK model. */
export class Exchanges {
  readonly #id: string;
  readonly #limits: Limits;
  readonly #running = new Set<Stop>();

  constructor(options: HttpModelOptions & { id: string }) {
    for (const name of ["idleTimeoutMs", "firstByteTimeoutMs", "contextTokens"] as const) {
      const value = options[name];
      if (value !== undefined && !(value > 0))
        throw invalidOption(options.id, `\`${name}\` is ${value}.`, "Make it more than 0.");
    }
    const { idleTimeoutMs = 180_000, firstByteTimeoutMs = idleTimeoutMs * 5 } = options;
    this.#id = options.id;
    this.#limits = { idleTimeoutMs, firstByteTimeoutMs };
  }

  /** Resolves to what the sink ends with. */
  async run<Piece>(given: Exchange<Piece>): Promise<unknown> {
    const limit = given.timeoutMs ?? maxDelayMs;
    const idleTimeoutMs = Math.min(this.#limits.idleTimeoutMs, limit);
    const firstByteTimeoutMs = Math.min(this.#limits.firstByteTimeoutMs, limit);
    try {
      await exchange({ ...given, idleTimeoutMs, firstByteTimeoutMs }, this.#running);
      return given.sink.end();
    } catch (error) {
      throw error instanceof Refusal ? refusalError(given.origin, error.body) : error;
    }
  }

  close(): void {
    for (const stop of this.#running) {
      stop(new TurnwiseError({ code: "closed", problem: `"${this.#id}" was closed.`, remedy: "Send again." }));
    }
  }
}

/** One request, with our timeouts. It settles promptly even if `open` or its source ignores the signal. */
function exchange<Piece>(options: Exchange<Piece> & Limits, running: Set<Stop>): Promise<void> {
  const { open, sink, origin, errorOf, signal } = options;
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const controller = new AbortController();
    let state: "sent" | "answered" | "flowing" | "draining" | "settled" = "sent";
    let timer = setTimeout(() => stop(timedOut(origin, "firstByteTimeoutMs", options)), options.firstByteTimeoutMs);

    const release = (): void => {
      state = "settled";
      clearTimeout(timer);
      running.delete(stop);
      signal?.removeEventListener("abort", onAbort);
    };
    const stop = (reason: unknown): void => {
      if (state === "settled") return;
      if (state === "draining") resolve();
      else reject(reason);
      release();
      controller.abort();
    };
    const onAbort = (): void => stop(signal?.reason);
    const enter = (next: typeof state, delayMs: number, reason: () => unknown): void => {
      state = next;
      clearTimeout(timer);
      timer = setTimeout(() => stop(reason()), delayMs);
    };
    const onPiece = (piece: Piece): void => {
      if (state === "flowing") timer.refresh();
      else if (state !== "answered") return;
      else enter("flowing", options.idleTimeoutMs, () => timedOut(origin, "idleTimeoutMs", options));
      try {
        sink.push(piece);
        if (sink.done && !controller.signal.aborted) enter("draining", drainMs, () => undefined);
      } catch (error) {
        stop(error);
      }
    };

    running.add(stop);
    signal?.addEventListener("abort", onAbort);
    open(controller.signal)
      .then(async (source) => {
        if (state === "settled") return;
        state = "answered";
        await source.read(onPiece);
        release();
        resolve();
      })
      .catch((error: unknown) => stop(errorOf(origin, error, state !== "sent")));
  });
}

function timedOut(origin: Origin, limit: keyof Limits, options: Limits): TurnwiseError {
  const what = limit === "idleTimeoutMs" ? "its reply stalled" : "no reply began";
  return new TurnwiseError({
    code: "timeout",
    problem: `${origin.label} timed out: ${what} for ${options[limit] / 1000} s.`,
    remedy: `Check the server, or raise \`${limit}\` for a slow model.`,
  });
}
