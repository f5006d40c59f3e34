import type { JsonObject } from "@turnwise/transcript";
import { z } from "zod";
import { error } from "./routes/responses.ts";
import type { Route } from "./routes/route.ts";

export function describeRoutes(routes: Route[]): JsonObject {
  const schemas: JsonObject = {};

  /** Moves the named schemas that zod put under `$defs` to where OpenAPI keeps them. */
  function convert(schema: z.ZodType): JsonObject {
    const json = JSON.stringify(z.toJSONSchema(z.object({ schema }), { io: "input" }));
    const { properties, $defs } = JSON.parse(json.replaceAll('"#/$defs/', '"#/components/schemas/'));
    Object.assign(schemas, $defs);
    return properties.schema;
  }

  function parameters({ path, query }: Route): JsonObject[] {
    const { properties = {}, required = [] } = (query ? convert(query) : {}) as {
      properties?: object;
      required?: string[];
    };
    return [
      ...[...path.matchAll(/{(\w+)}/g)].map(([, name]) => ({
        name,
        in: "path",
        required: true,
        schema: { type: "string" },
      })),
      ...Object.entries(properties).map(([name, schema]) => ({
        name,
        in: "query",
        required: required.includes(name),
        schema,
      })),
    ];
  }

  function success({ json, events, bytes }: Route): JsonObject {
    const content = {
      ...(json && { "application/json": { schema: convert(json) } }),
      ...(events && { "text/event-stream": { schema: convert(events) } }),
      ...(bytes && { "application/octet-stream": {} }),
    };
    if (Object.keys(content).length === 0) return { 204: { description: "Done" } };
    return { 200: { description: events ? "In a stream, the schema is that of each `data:` line" : "Done", content } };
  }

  const health = {
    200: {
      description: "Up",
      content: { "application/json": { schema: convert(z.object({ status: z.literal("ok") })) } },
    },
  };
  const paths: Record<string, JsonObject> = {
    "/health": {
      get: { operationId: "health", summary: "Whether the gateway is up", security: [], responses: health },
    },
  };
  for (const route of routes) {
    paths[route.path] = {
      ...paths[route.path],
      [route.method]: {
        operationId: route.id,
        summary: route.summary,
        parameters: parameters(route),
        ...(route.body && { requestBody: { content: { "application/json": { schema: convert(route.body) } } } }),
        responses: { ...success(route), default: { $ref: "#/components/responses/Error" } },
      },
    };
  }
  const failure = { description: "A coded error", content: { "application/json": { schema: convert(error) } } };
  return {
    openapi: "3.1.0",
    info: { title: "Turnwise gateway", version: "1" },
    security: [{ token: [] }],
    paths,
    components: {
      securitySchemes: { token: { type: "http", scheme: "bearer" } },
      responses: { Error: failure },
      schemas,
    },
  };
}
