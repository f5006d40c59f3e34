import type { JsonObject } from "@turnwise/transcript";
import { confinedSetup } from "../../agent/opencode/files.ts";
import { intentOf, kindOf } from "../../agent/opencode/tools.ts";
import { objectOf, textOf } from "../../http/json.ts";
import { type Protocol, toolTimeoutMs } from "../protocol.ts";
import { listModels, listModes } from "./catalog.ts";
import { PromptRun } from "./run.ts";
import { createSession } from "./seed.ts";

export const version1: Protocol = {
  wire: {
    args: [],
    root: "",
    eventsPath: "/global/event",
    eventOf({ payload }) {
      const { type, properties } = objectOf(payload);
      return { type, sessionId: objectOf(properties).sessionID, data: objectOf(properties) };
    },
  },
  tools: { kindOf, intentOf },
  skipsProjects: false,
  confinedSetup,
  load: (server, cwd) => server.request("GET", "/path", { cwd }),
  listModels,
  listModes,
  createSession,
  directoryOf: async (server, cwd, sessionId) =>
    textOf((await server.request<JsonObject>("GET", `/session/${encodeURIComponent(sessionId)}`, { cwd })).directory),
  async connect(server, cwd, name, config) {
    const body = { name, config: { ...config, timeout: toolTimeoutMs } };
    return objectOf((await server.request<JsonObject>("POST", "/mcp", { cwd, body }))[name]);
  },
  disconnect: (server, cwd, name) => server.request("POST", `/mcp/${name}/disconnect`, { cwd }),
  createRun: (context, choice) => new PromptRun(context, choice),
};
