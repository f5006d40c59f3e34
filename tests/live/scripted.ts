// Runs `npm run test:live` with every service on the scripted server, and with none of your variables. It costs
// nothing, and shows that a failure with real keys is the service's or the adapter's, and not the suite's.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Reply, type ScriptRequest, scriptedServer } from "@turnwise/testing";
import { cloudBefore, secret } from "../models/clouds.ts";
import { searches } from "../models/searches.ts";

/** Answers only from what the request holds, as a model must. */
function answer({ wire, prompt, instructions, messages, results, images, tools, raw }: ScriptRequest): Reply {
  const [history, body] = [JSON.stringify(messages), JSON.stringify(raw.body)];
  if (/web_search|googleSearch/.test(JSON.stringify(raw.body.tools))) {
    const { reply } = wire === "anthropic" ? searches.anthropic : wire === "gemini" ? searches.google : searches.openai;
    return { fault: { status: 200, body: reply } };
  }
  if (/tokens":16\b/i.test(body)) return { text: "Once", finish: "length" };
  if (prompt.includes("long story")) return { text: "Once upon a time", hold: true };
  if (images > 0) return "Red.";
  if (prompt.includes("Look up") && results.length === 0 && tools.includes("door_code"))
    return { reasoning: "Hm.", calls: [{ name: "door_code", input: { door: "front" } }] };
  if (prompt.includes("code")) return /4711/.exec(history)?.[0] ?? "I do not know.";
  if (prompt.includes("Which country")) return /France/.exec(history)?.[0] ?? "I do not know.";
  if (body.includes("city")) return '{"city":"Paris"}';
  return `Paris. ${/LIGHTHOUSE/.exec(instructions)?.[0] ?? ""}`;
}

const server = await scriptedServer(answer, { apiKey: secret });
const cloud = await cloudBefore(server.url);
const home = mkdtempSync(join(tmpdir(), "turnwise-live-"));
const models = { OPENROUTER: "m1", DEEPSEEK: "deepseek-reasoner", GROQ: "m1", MISTRAL: "mistral-large-latest" };
const compatible = Object.entries(models).flatMap(([name, model]) => [
  [`${name}_API_KEY`, secret],
  [`${name}_MODEL`, model],
  [`${name}_BASE_URL`, server.baseURL],
]);
const env = {
  PATH: process.env.PATH,
  HOME: home,
  npm_config_update_notifier: "false",
  ...Object.fromEntries(compatible),
  ANTHROPIC_API_KEY: secret,
  ANTHROPIC_BASE_URL: server.url,
  OPENAI_API_KEY: secret,
  OPENAI_BASE_URL: server.baseURL,
  GEMINI_API_KEY: secret,
  GOOGLE_GEMINI_BASE_URL: server.url,
  AWS_ACCESS_KEY_ID: "AKIADUMMY",
  AWS_SECRET_ACCESS_KEY: secret,
  ANTHROPIC_BEDROCK_BASE_URL: cloud.url,
  BEDROCK_MODEL: "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
  VERTEX_ACCESS_TOKEN: secret,
  VERTEX_PROJECT: "p",
  VERTEX_BASE_URL: cloud.url,
  VERTEX_CLAUDE_MODEL: "claude-sonnet-4-5@20250929",
  VERTEX_GEMINI_MODEL: "gemini-3.8-flash",
  AZURE_OPENAI_API_KEY: secret,
  AZURE_OPENAI_ENDPOINT: cloud.url,
  OPENAI_API_VERSION: "preview",
  AZURE_MODEL: "gpt-5.5",
};

const suite = spawn("npm", ["run", "test:live", "--", ...process.argv.slice(2)], { env, stdio: "inherit" });
[process.exitCode] = await once(suite, "close");
cloud.close();
await server.close();
rmSync(home, { recursive: true, force: true });
