import type { JsonObject } from "@turnwise/transcript";
import { z } from "zod";
import type { Access } from "../../access.ts";
import { refusal } from "../../http/errors.ts";
import { type Route, route } from "../../routes/route.ts";

const model = z.looseObject({ id: z.string() });

export const openaiModelRoutes: Route[] = [
  route({
    id: "openaiModels",
    method: "get",
    path: "/v1/models",
    summary: "Every available model, agent and team, in OpenAI's form",
    json: z.object({ object: z.literal("list"), data: z.array(model) }),
    handle: async ({ access }) => ({ object: "list", data: await modelsOf(access) }),
  }),
  route({
    id: "openaiModel",
    method: "get",
    path: "/v1/models/{model}",
    summary: "One of them",
    json: model,
    async handle({ access, params }) {
      const found = (await modelsOf(access)).find(({ id }) => id === params.model);
      if (found) return found;
      throw refusal("not-found", "No such model is available.", "GET /v1/models lists those that are.");
    },
  }),
];

async function modelsOf({ catalog }: Access): Promise<JsonObject[]> {
  return (await catalog.references()).map(({ id, provider }) => ({
    id,
    object: "model",
    created: 0,
    owned_by: provider,
  }));
}
