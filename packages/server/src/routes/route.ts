import type { ErrorInfo } from "@turnwise/transcript";
import type { z } from "zod";
import type { Access } from "../access.ts";
import type { EventSource } from "../http/sse.ts";

/** One request to a route, already authenticated and validated. */
export interface Call<Query = unknown, Body = unknown> {
  query: Query;
  body: Body;
  /** Those that the route's path names. */
  params: { id: string; key: string; model: string };
  request: Request;
  access: Access;
  /**
   * Answers with server-sent events. `failed` words the last one if the source throws, and `resumable` says
   * that the client can come back with a cursor. It counts as `streams` streams, by default one.
   */
  stream(
    source: EventSource,
    options?: { failed?(error: unknown): string; resumable?: boolean; streams?: number },
  ): Response;
  /** Reports a failure that does not end the response, and gives what the client may know of it. */
  describe(error: unknown): ErrorInfo;
  /** Answers with JSON that may take a long time, and keeps the connection alive until then. */
  slowJson(
    work: (signal: AbortSignal) => Promise<unknown>,
    options?: { failed?(error: unknown): Response },
  ): Promise<Response>;
}

/** The one description of a route, from which come both its handler and its place in the OpenAPI document. */
export interface Route<Query = unknown, Body = unknown> {
  id: string;
  method: "get" | "post" | "patch" | "delete";
  /** With parameters as `{name}`. */
  path: string;
  summary: string;
  query?: z.ZodType<Query>;
  body?: z.ZodType<Body>;
  /** With none of these, the answer is 204. `events` is the schema of each `data:` line. */
  json?: z.ZodType;
  events?: z.ZodType;
  bytes?: true;
  /** Returns a `Response`, JSON, or nothing. */
  handle(call: Call<Query, Body>): unknown;
}

export function route<Query = undefined, Body = undefined>(definition: Route<Query, Body>): Route {
  return definition as Route;
}
