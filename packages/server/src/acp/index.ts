import type { ModelReference, Orchestrator } from "@turnwise/core";
import { errorInfo, messageOf } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import { Editor } from "./editor.ts";

/** Nothing else may write to `output`, so send logs to stderr. */
export interface ServeAcpOptions {
  /** Bytes of JSON lines, such as the process's own input and output. */
  input: ReadableStream<Uint8Array>;
  output: WritableStream<Uint8Array>;
  /** For new sessions. Default: the first provider that is available. */
  model?: ModelReference;
}

/**
 * Serves the orchestrator to one editor as an agent of the Agent Client Protocol, version 1. Give the orchestrator
 * `approve: "inbox"`, so that the editor's user decides. Resolves once the editor has hung up.
 */
export async function serveAcp(app: Orchestrator, options: ServeAcpOptions): Promise<void> {
  const { input, output, model } = options;
  checkOptionNames("serveAcp()", options, { input: true, output: true, model: true });
  const { agent, ndJsonStream, RequestError } = await import("@agentclientprotocol/sdk");
  const editor = new Editor(app, model);
  // The SDK would send any other error as a bare "Internal error".
  const worded = <Result>(work: Promise<Result>): Promise<Result> =>
    work.catch((error: unknown) => Promise.reject(new RequestError(-32603, messageOf(error), errorInfo(error))));

  await agent({ name: "turnwise" })
    .onRequest("initialize", () => ({
      protocolVersion: 1,
      agentCapabilities: {
        loadSession: true,
        promptCapabilities: { image: true, embeddedContext: true },
        sessionCapabilities: { list: {} },
      },
    }))
    .onRequest("session/new", ({ params }) => worded(editor.create(params.cwd)))
    .onRequest("session/load", ({ params, client }) => worded(editor.load(params.sessionId, client)))
    .onRequest("session/list", ({ params }) => worded(editor.list(params)))
    .onRequest("session/set_config_option", ({ params }) => worded(editor.configure(params)))
    .onRequest("session/prompt", ({ params, client, signal }) => worded(editor.prompt(params, client, signal)))
    .onNotification("session/cancel", ({ params }) => editor.cancel(params.sessionId))
    .connect(ndJsonStream(output, input)).closed;
}
