import { randomBytes } from "node:crypto";
import type { JsonObject } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import { objectOf, textOf } from "../../http/json.ts";
import type { Server } from "../server.ts";
import { idAt, titleOf } from "../shapes.ts";
import { nativeMessages, type Seed } from "./history.ts";

/** Starts a session that holds `history`, and gives its id. */
export async function createSession(server: Server, cwd: string, history: readonly Message[]): Promise<string> {
  // With a title, OpenCode does not spend a model call on making one up.
  const blank = await server.request<JsonObject>("POST", "/session", { cwd, body: { title: titleOf(history) } });
  if (history.length === 0) return textOf(blank.id);

  // Stored messages must name an agent and a model. Only a message of OpenCode's own tells which it would choose.
  const path = `/session/${blank.id}`;
  const probe = await server
    .request<JsonObject>("POST", `${path}/message`, { cwd, body: { noReply: true, parts: [] } })
    .finally(() => server.request("DELETE", path, { cwd }));
  const { agent, model } = objectOf(probe.info) as Pick<Seed, "agent" | "model">;

  const [now, salt] = [Date.now(), randomBytes(7).toString("hex")];
  const sessionID = idAt("ses", now, 0, salt);
  const messages = nativeMessages(history, { sessionId: sessionID, cwd, agent, model, now, salt });
  const events = [
    { type: "session.created.1", data: { sessionID, info: { ...blank, id: sessionID } } },
    ...messages.flatMap(({ info, parts }) => [
      { type: "message.updated.1", data: { sessionID, info } },
      ...parts.map((part) => ({ type: "message.part.updated.1", data: { sessionID, part, time: now } })),
    ]),
  ].map((event, seq) => ({ ...event, id: idAt("evt", now, seq, salt), aggregateID: sessionID, seq }));
  // `opencode import` does the same, but starts a second process to do it.
  await server.request("POST", "/sync/replay", { cwd, body: { directory: cwd, events } });
  return sessionID;
}
