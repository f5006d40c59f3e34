import type { PortMessage } from "@turnwise/transcript/gateway";

type Listener = (event: { data: unknown }) => void;

/** A `MessagePort`, in Node or a browser, or Electron's `MessagePortMain`. */
export type ServerPort = { postMessage(message: unknown): void; start?(): void } & (
  | { addEventListener(type: "message" | "close", listener: never): void }
  | { on(type: "message", listener: Listener): unknown }
);

interface Call {
  controller: AbortController;
  reader?: ReadableStreamDefaultReader<Uint8Array>;
}

/**
 * Answers `createClient({ port })` on the other end of `port`. Its requests pass the same checks as any other:
 * give `token` here, and the page never holds it. Returns the function that stops serving.
 */
export function servePort(
  gateway: { fetch(request: Request): Promise<Response> },
  port: ServerPort,
  options: { token?: string; headers?: Record<string, string> } = {},
): () => void {
  const calls = new Map<string, Call>();
  let stopped = false;
  const post = (id: string, message: object): void => port.postMessage({ turnwise: 1, id, ...message });

  function end(id: string, type?: "end" | "error"): void {
    const call = calls.get(id);
    if (!call) return;
    calls.delete(id);
    call.controller.abort();
    call.reader?.cancel().catch(() => undefined);
    if (type) post(id, { type });
  }

  async function begin({ id, method, path, body, ...given }: Extract<PortMessage, { type: "request" }>): Promise<void> {
    end(id);
    const call: Call = { controller: new AbortController() };
    calls.set(id, call);
    const headers = new Headers(given.headers);
    for (const [name, value] of Object.entries(options.headers ?? {})) headers.set(name, value);
    if (options.token) headers.set("authorization", `Bearer ${options.token}`);
    const { signal } = call.controller;
    const response = await gateway.fetch(
      new Request(`http://localhost/${path.slice(1)}`, { method, headers, body, signal }),
    );
    if (signal.aborted) return response.body?.cancel();
    call.reader = response.body?.getReader();
    post(id, { type: "response", status: response.status, headers: Object.fromEntries(response.headers) });
    if (!call.reader) end(id, "end");
  }

  async function pull(id: string): Promise<void> {
    const read = await calls.get(id)?.reader?.read();
    // A copy, because cloning a view would send all of the pooled memory behind it.
    if (read?.value) post(id, { type: "chunk", bytes: new Uint8Array(read.value) });
    else end(id, "end");
  }

  const receive: Listener = ({ data }) => {
    const message = data as PortMessage | undefined;
    if (message?.turnwise !== 1) return;
    const fail = (): void => end(message.id, "error");
    if (stopped) post(message.id, { type: "error" });
    else if (message.type === "request") begin(message).catch(fail);
    else if (message.type === "pull") pull(message.id).catch(fail);
    else if (message.type === "abort") end(message.id);
  };

  function stop(): void {
    stopped = true;
    for (const id of calls.keys()) end(id, "error");
  }

  const emitter = port as unknown as Record<string, ((type: string, listener: Listener) => void) | undefined>;
  const listen = emitter.addEventListener ?? emitter.on;
  listen?.call(port, "message", receive);
  listen?.call(port, "close", stop);
  port.start?.();
  return stop;
}
