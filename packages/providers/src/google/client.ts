import type { Sink } from "../http/exchange.ts";
import { objectOf, textOf, toJson } from "../http/json.ts";
import { type HttpModelOptions, invalidOption } from "../http/options.ts";
import { allPages } from "../http/pages.ts";
import { Relay, secretsOf } from "../http/relay.ts";
import { type Call, sinkFor } from "../http/service.ts";
import { lookupTimeoutMs } from "../http/status.ts";
import { type GeminiApi, usableAmong } from "./api.ts";

/** What we use of a `GoogleGenAI`. Your own copy and version of the SDK fits. */
export interface GoogleClient {
  vertexai?: boolean;
  models: {
    generateContentStream(parameters: object): Promise<AsyncIterable<unknown>>;
    embedContent(parameters: object): Promise<unknown>;
    list(parameters: object): Promise<{ page: unknown[]; params: object }>;
  };
}

/** The client parses each reply. It is written out again, so that one reader serves both ways. */
export function clientApi(options: HttpModelOptions & { id: string }, client: GoogleClient): GeminiApi {
  if (typeof client.models?.generateContentStream !== "function") {
    throw invalidOption(options.id, "`client` is not a `GoogleGenAI`.", "Pass an instance, made with `new`.");
  }
  const secrets = (): string[] => secretsOf(client, objectOf(objectOf(client).httpOptions).headers, options.headers);
  const relay = new Relay(options, secrets);
  const httpOptions = { headers: options.headers, retryOptions: { attempts: 1 } };

  function ask(
    call: Call,
    send: (abortSignal: AbortSignal) => Promise<AsyncIterable<unknown> | unknown[]>,
  ): Promise<unknown> {
    const reader = sinkFor(call);
    const sink: Sink<unknown> = { push: (reply) => reader.push(`${JSON.stringify(reply)}\n`), end: () => reader.end() };
    return relay.run(send, sink, call);
  }

  return {
    generate(model, body, call) {
      // The client fits the contents to Vertex AI. The other fields are alike on both services.
      const { contents, ...extraBody } = JSON.parse(toJson(body));
      const config = { httpOptions: { ...httpOptions, extraBody }, automaticContinuation: false };
      return ask(call, (abortSignal) =>
        client.models.generateContentStream({ model, contents, config: { ...config, abortSignal } }),
      );
    },
    embed: (model, contents, call) =>
      ask(call, async (abortSignal) => [
        await client.models.embedContent({ model, contents, config: { httpOptions, abortSignal } }),
      ]),
    models: () =>
      allPages(async (pageToken) => {
        const reply = await ask({ timeoutMs: lookupTimeoutMs }, async (abortSignal) => {
          const { page, params } = await client.models.list({ config: { pageToken, httpOptions, abortSignal } });
          return [{ page, next: objectOf(objectOf(params).config).pageToken }];
        });
        const { page, next } = objectOf(reply);
        return { models: usableAmong(page as unknown[]), next: textOf(next) };
      }),
    secrets,
    close: async () => relay.close(),
  };
}
