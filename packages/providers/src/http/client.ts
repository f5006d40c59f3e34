import { defined, objectOf, toJson } from "./json.ts";
import { type HttpModelOptions, invalidOption } from "./options.ts";
import { Relay, secretsOf } from "./relay.ts";
import { type Service, sinkFor } from "./service.ts";

/** What we use of a client of Anthropic's or OpenAI's SDK. Your own copy and version of the SDK fits. */
export interface VendorClient {
  get(path: string, options?: object): { asResponse(): Promise<Response> };
  post(path: string, options?: object): { asResponse(): Promise<Response> };
}

/** Retries and timeouts are ours, and a conversation goes to no address but the client's. */
const bare = { maxRetries: 0, timeout: 7 * 86_400_000, fetchOptions: { redirect: "manual" } };

/** The client addresses, signs and sends. We read the reply, which for Bedrock it has turned from binary into events. */
export function clientService(options: HttpModelOptions & { id: string }, client: VendorClient): Service {
  if (typeof client.post !== "function") {
    throw invalidOption(
      options.id,
      "`client` is not a client of the vendor's SDK.",
      "Pass an instance, made with `new`.",
    );
  }
  const secrets = (): string[] =>
    secretsOf(client, objectOf(objectOf(client)._options).defaultHeaders, options.headers);
  const relay = new Relay(options, secrets);
  return {
    request(path, body, call) {
      async function open(signal: AbortSignal): Promise<AsyncIterable<string> | string[]> {
        const given = { ...bare, signal, headers: defined({ ...call.headers, ...options.headers }) };
        // Methods such as `messages.create` would write to the console about models that are being retired.
        const sent = body
          ? client.post(`/${path}`, { ...given, body: JSON.parse(toJson(body)), stream: call.translator !== undefined })
          : client.get(`/${path}`, given);
        return (await sent.asResponse()).body?.pipeThrough(new TextDecoderStream()) ?? [];
      }
      return relay.run(open, sinkFor(call), call);
    },
    secrets,
    close: async () => relay.close(),
  };
}
