import { objectOf, textOf } from "../../http/json.ts";
import { type Protocol, toolTimeoutMs } from "../protocol.ts";
import type { Server } from "../server.ts";
import { listModels, listModes, listOfData, recordOfData } from "./catalog.ts";
import { plugin } from "./plugin.ts";
import { ExecutionRun } from "./run.ts";
import { createSession } from "./seed.ts";
import { confinedSetup2, signIn } from "./sign-in.ts";
import { intentOf, kindOf } from "./tools.ts";

export const version2: Protocol = {
  wire: {
    // Without it, commands would inherit the password.
    args: ["--stdio"],
    root: "/api",
    eventsPath: "/event",
    eventOf(frame) {
      const data = objectOf(frame.data);
      return { type: frame.type, sessionId: data.sessionID ?? objectOf(data.form).sessionID, data };
    },
    plugin,
  },
  tools: { kindOf, intentOf },
  skipsProjects: true,
  signIn,
  confinedSetup: confinedSetup2,
  // Unlike the list of plugins, this one waits for them.
  load: (server, cwd) => server.request("GET", "/model", { cwd }),
  listModels,
  listModes,
  createSession,
  async directoryOf(server, cwd, sessionId) {
    const { location } = await recordOfData(server, `/session/${encodeURIComponent(sessionId)}`, cwd);
    return textOf(objectOf(location).directory);
  },
  async connect(server, cwd, name, config) {
    const body = { config: { ...config, codemode: false, timeout: { execution: toolTimeoutMs } } };
    await server.request("PUT", `/experimental/mcp/${name}`, { cwd, body });
    return stateOf(server, cwd, name);
  },
  disconnect: (server, cwd, name) => server.request("DELETE", `/experimental/mcp/${name}`, { cwd }),
  isConnected: async (server, cwd, name) => (await stateOf(server, cwd, name)).status === "connected",
  createRun: (context, choice) => new ExecutionRun(context, choice),
};

async function stateOf(server: Server, cwd: string, name: string): ReturnType<Protocol["connect"]> {
  return objectOf((await listOfData(server, "/mcp", cwd)).find((each) => each.name === name)?.status);
}
