import { z } from "zod";
import { download, readArtifact } from "../artifacts.ts";
import { exportResponse } from "../export.ts";
import { notFound } from "../http/errors.ts";
import { listConversations } from "../lists.ts";
import { summarize } from "../notes.ts";
import { addVersion, listVersions } from "../versions.ts";
import { conversation, erasure, event, grant, page, version } from "./responses.ts";
import { type Route, route } from "./route.ts";
import { cursor, id, isolate, limit, path } from "./schemas.ts";

export const conversationRoutes: Route[] = [
  route({
    id: "listConversations",
    method: "get",
    path: "/api/conversations",
    summary: "The caller's conversations, latest activity first",
    query: z.strictObject({
      search: z.string().max(500).optional().describe("Words in the title or the messages"),
      cwd: path.optional(),
      status: z.enum(["idle", "running", "waiting"]).optional(),
      limit,
      cursor,
    }),
    json: page(conversation),
    async handle({ query, access }) {
      const found = await listConversations(access, query);
      return { ...found, items: found.items.map(summarize) };
    },
  }),
  route({
    id: "getConversation",
    method: "get",
    path: "/api/conversations/{id}",
    summary: "One conversation, without its history",
    json: conversation,
    handle: async ({ params, access }) => summarize((await access.open(params.id, "view")).info),
  }),
  route({
    id: "renameConversation",
    method: "patch",
    path: "/api/conversations/{id}",
    summary: "Changes its title",
    body: z.strictObject({ title: z.string().trim().min(1).max(500) }),
    json: conversation,
    async handle({ params, body, access }) {
      const { chat } = await access.open(params.id, "configure");
      await chat.update(body);
      access.changes.emit(chat.id);
      return summarize((await access.open(chat.id, "view")).info);
    },
  }),
  route({
    id: "deleteConversation",
    method: "delete",
    path: "/api/conversations/{id}",
    summary: "Erases it for good, with the branches that a front door made. 204 if nothing was left",
    json: erasure,
    async handle({ params, access }) {
      const { chat } = await access.open(params.id, "delete");
      const { left } = await chat.delete({ actor: access.owner });
      access.changes.emit(chat.id);
      if (left.length === 0) return undefined;
      // The rest names the server's files, and only the token's holder may see those.
      return { left: access.owner === undefined ? left : left.map(({ reason, provider }) => ({ reason, provider })) };
    },
  }),
  route({
    id: "exportConversation",
    method: "get",
    path: "/api/conversations/{id}/export",
    summary: "Its log and attachments as JSON Lines, or Markdown for people",
    query: z.strictObject({ format: z.enum(["jsonl", "markdown"]).default("jsonl") }),
    bytes: true,
    handle: async ({ params, query, access }) =>
      exportResponse((await access.open(params.id, "view")).chat, query.format),
  }),
  route({
    id: "listGrants",
    method: "get",
    path: "/api/conversations/{id}/grants",
    summary: "What answers with `remember` allow in it",
    json: z.looseObject({ grants: z.array(grant) }),
    handle: async ({ params, access }) => ({ grants: await (await access.open(params.id, "view")).chat.grants() }),
  }),
  route({
    id: "revokeGrant",
    method: "delete",
    path: "/api/conversations/{id}/grants/{key}",
    summary: "Ends the grant with that id, so that such calls ask again",
    async handle({ params, access }) {
      await (await access.open(params.id, "configure")).chat.revoke(params.key);
    },
  }),
  route({
    id: "forkConversation",
    method: "post",
    path: "/api/conversations/{id}/fork",
    summary: "Copies it, whole or up to a turn",
    body: z.strictObject({ before: id.optional().describe("The first turn to leave out"), isolate }),
    json: conversation,
    handle: async ({ params, body, access }) => summarize(await access.fork(params.id, body)),
  }),
  route({
    id: "listVersions",
    method: "get",
    path: "/api/conversations/{id}/versions",
    summary: "The later versions of its chat, oldest first",
    json: z.looseObject({ versions: z.array(version) }),
    handle: async ({ params, access }) => ({ versions: await listVersions(access, params.id) }),
  }),
  route({
    id: "addVersion",
    method: "post",
    path: "/api/conversations/{id}/versions",
    summary: "Stops its turns, and copies it as a version of the same chat",
    body: z.strictObject({
      key: id.describe("The same key gives the same copy"),
      before: id.optional().describe("The first turn to leave out"),
      cwd: path.optional().describe("Another folder to go on in, inside one of the roots"),
    }),
    json: conversation,
    handle: async ({ params, body, access }) => summarize(await addVersion(access, params.id, body)),
  }),
  route({
    id: "listEvents",
    method: "get",
    path: "/api/conversations/{id}/events",
    summary: "A page of its log",
    query: z.strictObject({ after: z.coerce.number().int().min(0).optional(), limit }),
    json: z.looseObject({ events: z.array(event) }),
    async handle({ params, query, access }) {
      return { events: await (await access.open(params.id, "view")).chat.events({ limit: 500, ...query }) };
    },
  }),
  route({
    id: "getBlob",
    method: "get",
    path: "/api/conversations/{id}/blobs/{key}",
    summary: "The bytes of an upload or of a tool's attachment",
    bytes: true,
    async handle({ params, access }) {
      const bytes = await (await access.open(params.id, "view")).chat.blob(params.key);
      if (!bytes) throw notFound("attachment");
      return download(bytes);
    },
  }),
  route({
    id: "getArtifact",
    method: "get",
    path: "/api/conversations/{id}/artifact",
    summary: "What is now in a file that it wrote, or what one turn left there",
    query: z.strictObject({ path, turnId: id.optional() }),
    bytes: true,
    handle: async ({ params, query, access }) => download(await readArtifact(access, params.id, query)),
  }),
];
