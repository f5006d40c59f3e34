import { randomBytes } from "node:crypto";
import type { JsonObject } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import { objectOf, textOf } from "../../http/json.ts";
import type { Server } from "../server.ts";
import { titleOf } from "../shapes.ts";
import { nativeMessages } from "./history.ts";

export async function createSession(server: Server, cwd: string, history: readonly Message[]): Promise<string> {
  const location = { directory: cwd };
  // With a title, OpenCode does not spend a model call on making one up.
  const body = { title: titleOf(history), location };
  const info = objectOf((await server.request<JsonObject>("POST", "/session", { cwd, body })).data);
  if (history.length === 0) return textOf(info.id);

  // An import takes a whole record, which only OpenCode can fill in, under an id that is not in use.
  await server.request("DELETE", `/session/${info.id}`, { cwd });
  const salt = randomBytes(7).toString("hex");
  const id = textOf(info.id).slice(0, -salt.length) + salt;
  const messages = nativeMessages(history, { now: Date.now(), salt });
  await server.request("POST", "/experimental/session/import", {
    cwd,
    body: { location, info: { ...info, id }, messages },
  });
  return id;
}
