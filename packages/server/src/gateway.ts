import type { Orchestrator } from "@turnwise/core";
import { isTurnwiseError, type JsonObject } from "@turnwise/transcript";
import { Hono } from "hono";
import { z } from "zod";
import { Access, type Shared } from "./access.ts";
import { Catalog } from "./catalog.ts";
import { agUiRoutes } from "./doors/ag-ui.ts";
import { aiSdkRoutes } from "./doors/ai-sdk.ts";
import { openaiChatRoutes } from "./doors/openai/chat.ts";
import { openaiModelRoutes } from "./doors/openai/models.ts";
import { recentChats } from "./doors/openai/recent.ts";
import { openaiResponseRoutes } from "./doors/openai/responses.ts";
import { SentMessages } from "./doors/sent.ts";
import { readBytes, readJson, validated } from "./http/body.ts";
import { errorResponse, gatewayClosed, noLongerWanted, publicError, refusal } from "./http/errors.ts";
import { createGuard } from "./http/guard.ts";
import { createQuota } from "./http/quota.ts";
import { slowJson } from "./http/slow-json.ts";
import { data, eventStream } from "./http/sse.ts";
import { Changes } from "./notes.ts";
import { describeRoutes } from "./openapi.ts";
import { type Caller, checkOptions, type GatewayOptions, limitsOf } from "./options.ts";
import { catalogRoutes } from "./routes/catalog.ts";
import { chatRoutes } from "./routes/chat.ts";
import { commandRoutes } from "./routes/commands.ts";
import { conversationRoutes } from "./routes/conversations.ts";
import { fileRoutes } from "./routes/files.ts";
import { foreign } from "./routes/responses.ts";
import { type Call, type Route, route } from "./routes/route.ts";
import { sessionRoutes } from "./routes/sessions.ts";

/** A web-standard handler, to mount in any server. */
export interface Gateway {
  /** Never rejects, and needs no `this`. */
  fetch(request: Request): Promise<Response>;
  /**
   * Ends the open responses, which would keep an HTTP server from closing. An unfinished answer ends in the error
   * `closed`. Its turn and the orchestrator go on.
   */
  close(): void;
}

function allRoutes(): Route[] {
  const document = route({
    id: "openapi",
    method: "get",
    path: "/api/openapi.json",
    summary: "This document",
    json: foreign("OpenAPI 3.1"),
    handle: openApiDocument,
  });
  const own = [
    catalogRoutes,
    sessionRoutes,
    chatRoutes,
    conversationRoutes,
    commandRoutes,
    fileRoutes,
    document,
  ].flat();
  const doors = [openaiModelRoutes, openaiChatRoutes, openaiResponseRoutes, aiSdkRoutes, agUiRoutes].flat();
  // Other people's clients add parameters of their own, so only our routes refuse those that they do not know.
  return [...own.map((definition) => ({ query: z.strictObject({}), ...definition })), ...doors];
}

/** The description of every route, generated from the schemas that validate requests. */
export function openApiDocument(): JsonObject {
  return describeRoutes(allRoutes());
}

/** Throws `invalid-config` for an unknown option, or unless it has exactly one of `token` and `authenticate`. */
export function createGateway(app: Orchestrator, options: GatewayOptions): Gateway {
  checkOptions(options);
  const guard = createGuard(options);
  const limits = limitsOf(options);
  const quota = createQuota(limits);
  const closing = new AbortController();
  const shared: Shared = {
    app,
    options,
    catalog: new Catalog(app.providers),
    changes: new Changes(),
    closed: closing.signal,
    awaited: new Set(),
    sent: new SentMessages(),
    recentOf: recentChats(app),
  };
  const responses = new Set<AbortController>();
  const base = (options.basePath ?? "").replace(/^\/*/, "/").replace(/\/$/, "");

  function report(error: unknown, request: Request): void {
    if (!isTurnwiseError(error) && !request.signal.aborted) options.onError?.(error, request);
  }

  /** The signal aborts when the client leaves, and with the error `closed` when the gateway closes. */
  function openResponse(request: Request): { signal: AbortSignal; ended(): void } {
    const ending = new AbortController();
    const end = (): void => ending.abort(noLongerWanted);
    responses.add(ending);
    request.signal.addEventListener("abort", end);
    if (request.signal.aborted) end();
    return {
      signal: ending.signal,
      ended() {
        // This also keeps `request` alive: once it is collected, its signal no longer follows the connection.
        request.signal.removeEventListener("abort", end);
        responses.delete(ending);
      },
    };
  }

  function streamFor({ owner, request }: Caller): Call["stream"] {
    return (
      source,
      { resumable, streams, failed = (error: unknown) => data({ type: "error", error: publicError(error) }) } = {},
    ) => {
      // Asked again, since requests that come together all pass the first check. A turn that has begun keeps its stream.
      if (resumable) quota.checkStreams(owner, streams);
      const uncount = quota.stream(owner, streams);
      const { signal, ended } = openResponse(request);
      return eventStream(source, {
        signal,
        resumable,
        ended() {
          ended();
          uncount();
        },
        failed(error) {
          report(error, request);
          return failed(error);
        },
      });
    };
  }

  function slowJsonFor({ request }: Caller): Call["slowJson"] {
    return (work, { failed = errorResponse } = {}) =>
      slowJson(work, {
        ...openResponse(request),
        failed(error) {
          report(error, request);
          return failed(error);
        },
      });
  }

  async function serve(definition: Route, caller: Caller, params: Call["params"]): Promise<Response> {
    const { request } = caller;
    if (definition.events) quota.checkStreams(caller.owner);
    const search = [...new URL(request.url).searchParams].filter(([, value]) => value !== "");
    const result = await definition.handle({
      query: definition.query && validated(definition.query, Object.fromEntries(search), "query"),
      body: definition.body && validated(definition.body, await readJson(request, limits), "body"),
      params,
      request,
      access: new Access(shared, caller),
      stream: streamFor(caller),
      slowJson: slowJsonFor(caller),
      describe(error) {
        report(error, request);
        return publicError(error);
      },
    });
    if (result === undefined) return new Response(null, { status: 204 });
    return result instanceof Response ? result : Response.json(result);
  }

  async function serveHostRoute(caller: Caller): Promise<Response> {
    if (!options.routes) throw noRoute();
    const { url, method, headers, signal, body } = caller.request;
    const request = new Request(url, {
      method,
      headers,
      signal,
      body: body && (await readBytes(caller.request, limits)),
    });
    const response = await options.routes(request, { ...caller, request });
    if (!response) throw noRoute();
    // The headers of a redirect or of a fetched response cannot be changed.
    return new Response(response.body, response);
  }

  const router = new Hono<{ Bindings: { caller: Caller } }>();
  for (const definition of allRoutes()) {
    // A model's name has slashes in it, which not every client escapes.
    const path =
      base + definition.path.replace(/{(\w+)}/g, (_, name) => (name === "model" ? ":model{.+}" : `:${name}`));
    router.on(definition.method, path, ({ env, req }) => serve(definition, env.caller, req.param() as Call["params"]));
  }
  router.notFound(({ env }) => serveHostRoute(env.caller));
  router.onError((error) => Promise.reject(error));

  return {
    async fetch(request) {
      let origin: string | undefined;
      let response: Response;
      try {
        // Before any check, because load balancers call it by address.
        if (new URL(request.url).pathname === `${base}/health`) return Response.json({ status: "ok" });
        origin = guard.checkSource(request);
        if (request.method === "OPTIONS") response = preflight(request);
        else {
          const caller = await guard.identify(request);
          quota.request(caller.owner);
          // The router would answer HEAD by opening a stream that nobody reads or closes.
          response = await (request.method === "HEAD" ? serveHostRoute(caller) : router.fetch(request, { caller }));
        }
      } catch (error) {
        report(error, request);
        response = errorResponse(error);
      }
      return secured(response, origin);
    },
    close() {
      closing.abort();
      for (const response of responses) response.abort(gatewayClosed());
    },
  };
}

function noRoute(): Error {
  return refusal("not-found", "There is no such route.", "GET /api/openapi.json lists them.");
}

function preflight(request: Request): Response {
  const headers = {
    "access-control-allow-methods": "GET, POST, PUT, PATCH, DELETE",
    "access-control-allow-headers": request.headers.get("access-control-request-headers") ?? "",
    "access-control-max-age": "600",
  };
  return new Response(null, { status: 204, headers });
}

function secured(response: Response, origin: string | undefined): Response {
  const { headers } = response;
  headers.set("x-content-type-options", "nosniff");
  if (!headers.has("cache-control")) headers.set("cache-control", "no-store");
  if (origin === undefined) return response;
  headers.set("access-control-allow-origin", origin);
  headers.set("access-control-allow-credentials", "true");
  headers.set("access-control-expose-headers", "retry-after, x-should-retry, x-turnwise-conversation");
  headers.append("vary", "origin");
  return response;
}
