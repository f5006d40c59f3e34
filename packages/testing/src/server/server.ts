import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import { messageOf } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import { Player, type Scripted } from "../player.ts";
import { type Script, type ScriptRequest, summarize } from "../script.ts";
import { anthropic } from "../wires/anthropic.ts";
import { chat } from "../wires/chat.ts";
import { gemini } from "../wires/gemini.ts";
import { ollama } from "../wires/ollama.ts";
import { responses } from "../wires/responses.ts";
import type { Json, Wire } from "../wires/wire.ts";
import { catalogAnswer, type ServedModel } from "./catalog.ts";
import { refuse, respond } from "./respond.ts";
import { sideReply } from "./side-requests.ts";

/** With none, the server is as strict as the vendors and takes any key. */
export interface ScriptedServerOptions {
  /** What the model lists show. A request may name any model. Default: `m1`. */
  models?: (string | ServedModel)[] | undefined;
  /** Whether a history that the vendor would refuse gets a 400. Default `true`. */
  strict?: boolean | undefined;
  /** If set, a request without this key gets a 401. */
  apiKey?: string | undefined;
}

/** One script serves every wire, in the order that requests arrive. */
export interface ScriptedServer extends Scripted {
  /** The base for Anthropic, Gemini and Ollama clients. */
  url: string;
  /** The base for OpenAI clients: `url` and `/v1`. */
  baseURL: string;
  /** Titles and probes that agents asked for. They take no reply from the script. */
  readonly sideRequests: ScriptRequest[];
  /** Why the server itself answered 400: a broken history rule, or a script that threw or ran out. */
  readonly rejections: string[];
  /** Also drops the connections that are still open. */
  close(): Promise<void>;
}

interface Service {
  player: Player;
  models: Required<ServedModel>[];
  strict: boolean;
  apiKey: string | undefined;
  sideRequests: ScriptRequest[];
  rejections: string[];
}

const generating = /\/(chat\/completions|responses|messages|api\/chat)$|:(streamG|g)enerateContent$/;

/** Starts a model server on a free loopback port. The path of each request decides which vendor's wire it speaks. */
export async function scriptedServer(
  script: Script = [],
  options: ScriptedServerOptions = {},
): Promise<ScriptedServer> {
  checkOptionNames("scriptedServer()", options, { models: true, strict: true, apiKey: true });
  const { strict = true, apiKey } = options;
  const models = (options.models ?? ["m1"]).map((entry) => {
    const model = typeof entry === "string" ? { id: entry } : entry;
    checkOptionNames("A served model", model, { id: true, contextTokens: true, capabilities: true });
    const {
      id,
      contextTokens = 128_000,
      capabilities = ["completion", "tools", "thinking", "vision", "embedding"],
    } = model;
    return { id, contextTokens, capabilities };
  });
  const service: Service = { player: new Player(script), models, strict, apiKey, sideRequests: [], rejections: [] };
  const { player, sideRequests, rejections } = service;

  const server = createServer({ noDelay: true }, (incoming, response) => {
    const path = (incoming.url ?? "/").replace(/\?.*/, "");
    const wire = wireFor(path, incoming);
    serve(service, wire, path, incoming, response).catch((error: unknown) => {
      if (response.headersSent || response.destroyed) return void response.destroy();
      rejections.push(messageOf(error));
      refuse(response, wire, { status: 400, message: messageOf(error) });
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  return {
    ...player.controls(),
    url,
    baseURL: `${url}/v1`,
    sideRequests,
    rejections,
    script(next) {
      player.load(next);
      sideRequests.length = 0;
      rejections.length = 0;
    },
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}

function wireFor(path: string, { headers }: IncomingMessage): Wire {
  if (path.endsWith("/chat/completions")) return chat;
  if (path.includes("/messages") || headers["anthropic-version"]) return anthropic;
  if (path.includes("/v1beta/") || headers["x-goog-api-key"]) return gemini;
  if (path.endsWith("/responses")) return responses;
  return path.startsWith("/api/") ? ollama : chat;
}

async function serve(
  service: Service,
  wire: Wire,
  path: string,
  incoming: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const gone = new AbortController();
  response.once("close", () => gone.abort());
  const { headers } = incoming;
  const json = await readText(incoming);
  const body: Json = json ? JSON.parse(json) : {};
  const key = headers["x-api-key"] ?? headers["x-goog-api-key"] ?? headers.authorization?.replace(/^Bearer /, "");
  if (service.apiKey && key !== service.apiKey)
    return refuse(response, wire, { status: 401, message: "Invalid API key." });

  if (!generating.test(path) || incoming.method !== "POST") {
    const answer = catalogAnswer(wire.name, path, body, service.models);
    if (!answer)
      return refuse(response, wire, { status: 404, message: `The route or model at ${path} was not found.` });
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(answer));
    return;
  }

  const model: string = /\/models\/(.+):/.exec(path)?.[1] ?? body.model;
  const [violation] = service.strict ? violations(service, wire, model, body, json) : [];
  if (violation) throw new Error(violation);

  const { instructions, messages, tools } = wire.read(body);
  const request: ScriptRequest = {
    wire: wire.name,
    model,
    instructions: instructions.filter(Boolean).join("\n\n"),
    ...summarize(messages),
    tools: tools.map(({ name }) => name),
    signal: gone.signal,
    raw: { path: incoming.url ?? path, headers, body },
  };
  const streaming = wire === gemini ? path.includes(":stream") : (body.stream ?? wire === ollama);
  const { released } = service.player;
  const text = sideReply(request);
  if (text !== undefined) service.sideRequests.push(request);
  const reply = text === undefined ? await service.player.next(request) : { text };
  await respond({ wire, request, tools, streaming, response }, reply, released);
}

function* violations({ models }: Service, wire: Wire, model: string, body: Json, json: string): Iterable<string> {
  if (!model) yield "The request must name a model.";
  if (wire === ollama) {
    const lacks = (ability: string): boolean =>
      models.find(({ id }) => id === model)?.capabilities.includes(ability) === false;
    if (body.tools?.length > 0 && lacks("tools")) yield `${model} does not support tools`;
    if (body.think && lacks("thinking")) yield `"${model}" does not support thinking`;
  } else if (/\\ud[89a-f]/i.test(json) && hasLoneSurrogate(body))
    yield "The body is not valid JSON: it holds a lone surrogate.";
  yield* wire.violations(body, model);
}

function hasLoneSurrogate(value: unknown): boolean {
  if (typeof value === "string") return !value.isWellFormed();
  return typeof value === "object" && value !== null && Object.values(value).some(hasLoneSurrogate);
}
