/**
 * Copilot CLI and Droid read files and run some commands unasked, and end the turn at a denial. So a hook puts each
 * call to the host first. Its denial is a tool's result, which the model reads.
 */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type JsonObject, messageOf, TurnwiseError } from "@turnwise/transcript";
import { listenOnLoopback } from "../agent/loopback/server.ts";
import { outsideTurn } from "../agent/opencode/guard.ts";
import { textOf } from "../http/json.ts";
import type { FindRun, Preparation } from "./dialect.ts";

type HookEvent = "start" | "before" | "after" | "error";

export interface Hooks extends Required<Pick<Preparation, "needs" | "isHooked" | "close">> {
  /** The words of the command that reports an event. */
  commandFor(event: HookEvent): string[];
}

/** Both agents let a call go on when its hook times out, so this is about the longest that a timer takes. */
export const HOOK_TIMEOUT_SECONDS = 2_000_000;

/** To both agents, exit code 2 is a denial. */
const script = `
const { url, authorization } = require("./hook.json");
const fail = () => process.stderr.write("Turnwise could not be asked.", () => process.exit(2));
process.on("uncaughtException", fail);
const request = require("node:http").request(url, { method: "POST", headers: { authorization } }, async (response) => {
  let text = "";
  for await (const chunk of response.setEncoding("utf8")) text += chunk;
  process.stdout.write(JSON.stringify(JSON.parse(text)));
});
request.write('{"event":"' + process.argv[2] + '","message":');
process.stdin.on("data", (chunk) => request.write(chunk)).on("end", () => request.end("}"));
`;

/** Writes the hook's script to `folder`, which must be private. */
export async function openHooks(folder: string, find: FindRun): Promise<Hooks> {
  let isHooked = false;
  const loopback = await listenOnLoopback((request, hungUp) => {
    isHooked = true;
    return answer(request, find, hungUp).catch((error) => denial(messageOf(error)));
  });
  const { url, authorization, close } = loopback;
  try {
    await writeFile(join(folder, "hook.json"), JSON.stringify({ url, authorization }), { mode: 0o600 });
    await writeFile(join(folder, "hook.cjs"), script, { mode: 0o600 });
  } catch (error) {
    await close();
    throw error;
  }
  return {
    commandFor: (event) => [process.execPath, join(folder, "hook.cjs"), event],
    needs: { read: [process.execPath], services: [{ url }] },
    isHooked: () => isHooked,
    close,
  };
}

export function shellLine(words: string[]): string {
  return `ELECTRON_RUN_AS_NODE=1 ${words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ")}`;
}

/** An allowed call gets no verdict, so that the agent's own deny rules still hold. */
async function answer({ event, message }: JsonObject, find: FindRun, hungUp: AbortSignal): Promise<object> {
  const { sessionId, session_id, toolName, tool_name, toolArgs, tool_input, tool_response } = Object(message);
  const run = await find(textOf(sessionId ?? session_id));
  if (event === "after") run?.afterCall(tool_input, textOf(tool_response));
  if (event === "error") run?.modelFailed();
  if (event !== "before") return {};
  const verdict = (await run?.beforeCall(textOf(toolName ?? tool_name), toolArgs ?? tool_input, hungUp)) ?? outsideTurn;
  return verdict.decision === "allow" ? {} : denial(verdict.reason ?? "The call was denied.");
}

/** In Copilot's form and in Droid's. */
function denial(reason: string): object {
  const verdict = { permissionDecision: "deny", permissionDecisionReason: reason };
  return { ...verdict, hookSpecificOutput: { hookEventName: "PreToolUse", ...verdict } };
}

export function hooksMissing(agent: string): TurnwiseError {
  return new TurnwiseError({
    code: "policy-not-enforced",
    problem: `${agent} did not run the hook that puts its actions to the policy, so it was stopped.`,
    remedy: "Switch hooks on in its settings, or install a version that Turnwise has tested.",
  });
}
