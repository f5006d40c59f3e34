import type { PortMessage } from "@turnwise/transcript/gateway";
import type { Transport } from "./http.ts";

/** A `MessagePort`, a `Worker`, or two functions that a preload script exposes. */
export interface Port {
  postMessage(message: unknown): void;
  addEventListener(type: "message", listener: (event: { data: unknown }) => void): void;
  addEventListener(type: "close", listener: () => void): void;
  start?(): void;
}

/** The client's end of `servePort` in `@turnwise/server`. */
export function portTransport(port: Port): Transport {
  const calls = new Map<string, (message: PortMessage) => void>();
  let closed = false;
  port.addEventListener("message", ({ data }) => {
    const message = data as PortMessage | undefined;
    if (message?.turnwise === 1) calls.get(message.id)?.(message);
  });
  port.addEventListener("close", () => {
    closed = true;
    for (const [id, receive] of calls) receive({ turnwise: 1, id, type: "error" });
  });
  port.start?.();

  return (path, { signal, ...init }) =>
    new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      if (closed) throw new Error("The port is closed.");
      const id = randomId();
      const post = (message: object): void => port.postMessage({ turnwise: 1, id, ...message });
      let body: ReadableStreamDefaultController<Uint8Array>;
      const forget = (): void => {
        calls.delete(id);
        signal?.removeEventListener("abort", abort);
      };
      const fail = (error: unknown): void => {
        forget();
        body.error(error);
        reject(error);
      };
      const abort = (): void => {
        post({ type: "abort" });
        fail(signal?.reason);
      };
      const stream = new ReadableStream<Uint8Array>(
        {
          start: (controller) => {
            body = controller;
          },
          pull: () => post({ type: "pull" }),
          cancel: abort,
        },
        { highWaterMark: 0 },
      );
      calls.set(id, (message) => {
        if (message.type === "response") resolve(new Response(message.status === 204 ? null : stream, message));
        else if (message.type === "chunk") body.enqueue(message.bytes);
        else if (message.type === "error") fail(new Error("The other end of the port failed."));
        else if (message.type === "end") {
          forget();
          body.close();
        }
      });
      signal?.addEventListener("abort", abort);
      post({ type: "request", path, ...init });
    });
}

/** `crypto.randomUUID` is missing from pages that are served over plain HTTP. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (word) => word.toString(36)).join("");
}
