import type { JsonObject } from "@turnwise/transcript";
import type { Loopback } from "../agent/loopback/server.ts";
import { objectOf } from "../http/json.ts";
import { hostServer } from "./calls.ts";

/** Every agent takes MCP servers on stdio. This one passes each line on to the host. */
const bridge = `
const { TURNWISE_URL: url, TURNWISE_AUTHORIZATION: authorization } = process.env;
let rest = "";
process.stdin.setEncoding("utf8").on("end", () => process.exit()).on("data", (text) => {
  const lines = text.split("\\n");
  lines[0] = rest + lines[0];
  rest = lines.pop();
  for (const body of lines) {
    fetch(url, { method: "POST", headers: { authorization }, body })
      .then((response) => response.text())
      .then((reply) => reply && process.stdout.write(reply.trim() + "\\n"), () => process.exit(1));
  }
});`;

/** The entry of `mcpServers` by which an agent with these capabilities reaches the host's tools. */
export function toolServerOf({ url, authorization }: Loopback, capabilities: JsonObject): JsonObject {
  if (objectOf(capabilities.mcpCapabilities).http) {
    return { type: "http", name: hostServer, url, headers: [{ name: "Authorization", value: authorization }] };
  }
  const variables = { TURNWISE_URL: url, TURNWISE_AUTHORIZATION: authorization, ELECTRON_RUN_AS_NODE: "1" };
  const env = Object.entries(variables).map(([name, value]) => ({ name, value }));
  return { name: hostServer, command: process.execPath, args: ["-e", bridge], env };
}
