import { EventEmitter, once } from "node:events";
import { type FullReply, replyTo, type Script, type ScriptRequest } from "./script.ts";

/** How a test steers and inspects the server or a fake. */
export interface Scripted {
  /** The requests that the script has met, in order. */
  readonly requests: ScriptRequest[];
  /** Replaces the script, releases what is held and forgets the requests so far. */
  script(script: Script): void;
  /** Resolves to the request with this number, counting from 1, once it has come. */
  waitForRequest(count?: number): Promise<ScriptRequest>;
  /** Lets the replies with `hold: true` finish, for the requests that have come so far. */
  release(): void;
}

/** Keeps a script's place. */
export class Player {
  readonly #requests: ScriptRequest[] = [];
  readonly #arrivals = new EventEmitter().setMaxListeners(0);
  #script: Script;
  #gate = Promise.withResolvers<void>();

  constructor(script: Script) {
    this.#script = script;
  }

  /** Read this before `next`, so that a release which follows the request at once is not missed. */
  get released(): Promise<void> {
    return this.#gate.promise;
  }

  next(request: ScriptRequest): Promise<FullReply> {
    const count = this.#requests.push(request);
    this.#arrivals.emit("request");
    return replyTo(this.#script, request, count - 1);
  }

  load(script: Script): void {
    this.#script = script;
    this.#requests.length = 0;
    this.#release();
  }

  controls(): Scripted {
    return {
      requests: this.#requests,
      script: (script) => this.load(script),
      release: () => this.#release(),
      waitForRequest: async (count = 1) => {
        while (this.#requests.length < count) await once(this.#arrivals, "request");
        return this.#requests[count - 1] as ScriptRequest;
      },
    };
  }

  #release(): void {
    this.#gate.resolve();
    this.#gate = Promise.withResolvers<void>();
  }
}
