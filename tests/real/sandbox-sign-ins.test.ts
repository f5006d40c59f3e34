/** A subscription inside the sandbox. The host's proxy leads every vendor's host to one server of ours. */

import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { text } from "node:stream/consumers";
import { createZstdDecompress } from "node:zlib";
import { Orchestrator } from "@turnwise/core";
import { sandbox } from "@turnwise/process/sandbox";
import { acp } from "@turnwise/providers/acp";
import { claudeCode } from "@turnwise/providers/claude-code";
import { codex } from "@turnwise/providers/codex";
import { opencode } from "@turnwise/providers/opencode";
import { pi } from "@turnwise/providers/pi";
import { scriptedServer } from "@turnwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { folder } from "../toolbox/support/harness.ts";
import { startProxy } from "../toolbox/support/proxy.ts";
import { realAgent } from "./support/agents.ts";
import { certificateFor } from "./support/sandbox.ts";

const HOSTS = ["api.anthropic.com", "platform.claude.com", "chatgpt.com", "auth.openai.com", "*.googleapis.com"];
const [EXPIRED, LATER] = [Date.now() - 60_000, Date.now() + 3_600_000];
const part = (value: object) => Buffer.from(JSON.stringify(value)).toString("base64url");
const account = { "https://api.openai.com/auth": { chatgpt_account_id: "a1", chatgpt_plan_type: "plus" } };
const jwt = (signature: string, at: number) =>
  `${part({ alg: "none" })}.${part({ exp: Math.floor(at / 1000), ...account })}.${signature}`;
const opaque = (secret: string) => `sk-ant-oat01-${secret}`;
const refresh = "REAL-refresh-0";

const agents = {
  "claude-code": {
    make: claudeCode,
    model: "sonnet",
    token: opaque,
    path: ".claude/.credentials.json",
    signIn: (accessToken: string) => ({
      claudeAiOauth: {
        accessToken,
        refreshToken: refresh,
        expiresAt: EXPIRED,
        scopes: ["user:inference", "user:profile"],
      },
    }),
    files: {},
  },
  codex: {
    make: codex,
    model: "gpt-5.5",
    token: jwt,
    path: ".codex/auth.json",
    signIn: (access_token: string) => ({
      auth_mode: "chatgpt",
      tokens: { id_token: jwt("identity", EXPIRED), access_token, refresh_token: refresh, account_id: "a1" },
      last_refresh: new Date(0),
    }),
    files: {
      ".codex/config.toml": "features = { plugins = false, apps = false }",
    },
  },
  pi: {
    make: pi,
    model: "openai-codex/gpt-5.6-luna",
    token: jwt,
    path: ".pi/agent/auth.json",
    signIn: (access: string) => ({
      "openai-codex": { type: "oauth", access, refresh, expires: EXPIRED, accountId: "a1" },
    }),
    files: {},
  },
  // Nothing can make it renew a sign-in, so this one is still good.
  opencode: {
    make: opencode,
    model: "openai/gpt-5.5",
    token: jwt,
    path: ".local/share/opencode/auth.json",
    signIn: () => ({
      openai: { type: "oauth", access: jwt("REAL-access-1", LATER), refresh, expires: LATER, accountId: "a1" },
    }),
    files: { ".config/opencode/opencode.json": "{}" },
  },
  "opencode-2": {
    make: opencode,
    model: "openai/gpt-6.1-terra",
    token: jwt,
    path: ".local/share/opencode/opencode.db",
    signIn: () => ({
      type: "oauth",
      methodID: "chatgpt-browser",
      access: jwt("REAL-access-1", LATER),
      refresh,
      expires: LATER,
      metadata: { accountID: "a1" },
    }),
    files: { ".config/opencode/opencode.json": "{}" },
  },
  gemini: {
    make: (options) => acp({ ...options, id: "gemini" }),
    model: "gemini-2.5-pro",
    token: opaque,
    path: ".gemini/oauth_creds.json",
    signIn: (access_token: string) => ({ access_token, refresh_token: refresh, expiry_date: EXPIRED }),
    files: {
      ".gemini/google_accounts.json": '{ "active": "a@example.com", "old": [] }',
      ".gemini/settings.json": JSON.stringify({
        security: { auth: { selectedType: "oauth-personal" } },
        privacy: { usageStatisticsEnabled: false },
      }),
    },
  },
};

/** Renews a sign-in, and passes the model calls that have the renewed token to the scripted server. */
async function vendors(scripted: string, token: string) {
  const renewals: boolean[] = [];
  const certificate = certificateFor(HOSTS.map((host) => `DNS:${host}`));
  const server = createServer(certificate, async (incoming, response) => {
    const { url = "", method, headers } = incoming;
    const body = await text(headers["content-encoding"] === "zstd" ? incoming.pipe(createZstdDecompress()) : incoming);
    const reply = (status: number, value: object) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
    if (url.endsWith("/token")) {
      const isUnspent = body.includes(`REAL-refresh-${renewals.length}`);
      renewals.push(isUnspent);
      if (!isUnspent) return reply(400, { error: "invalid_grant" });
      const refresh_token = `REAL-refresh-${renewals.length}`;
      return reply(200, { access_token: token, refresh_token, expires_in: 3600, scope: "user:inference user:profile" });
    }
    if (headers.authorization !== `Bearer ${token}`) return reply(401, {});
    const routing = { id: "a1", workspace_backend_origin: "NO_CONSTRAINT", account_routing_override: "NO_CONSTRAINT" };
    if (url.endsWith("/accounts/check")) return reply(200, { accounts: [routing] });
    if (url.endsWith("/tokeninfo")) return reply(200, { scope: "", expires_in: 3600 });
    if (url.endsWith(":loadCodeAssist")) return reply(200, { currentTier: { id: "a" }, cloudaicompanionProject: "p" });
    // Google's service for subscriptions wraps each request and each answer.
    const isWrapped = url.includes(":streamGenerateContent");
    const path = isWrapped ? url.replace("/v1internal", "/v1beta/models/m1") : url;
    const { "content-length": _length, "content-encoding": _encoding, ...rest } = headers;
    request(scripted + path, { method, headers: rest }, async (answer) => {
      const said = await text(answer);
      response.writeHead(answer.statusCode ?? 500, { "content-type": answer.headers["content-type"] });
      response.end(isWrapped ? said.replace(/^data: (.*)$/gm, 'data: {"response":$1}') : said);
    }).end(isWrapped ? JSON.stringify(JSON.parse(body).request) : body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  await startProxy((server.address() as AddressInfo).port);
  const { HTTPS_PROXY } = process.env;
  return {
    renewals,
    env: {
      HTTPS_PROXY,
      NODE_EXTRA_CA_CERTS: certificate.file,
      SSL_CERT_FILE: certificate.file,
    },
  };
}

/** As much of OpenCode 2's database as is read outside the sandbox. */
function storeInDatabase(path: string, signIn: string) {
  const database = new DatabaseSync(path);
  database.exec("CREATE TABLE session_v2 (id); CREATE TABLE credential (integration_id, value, active, time_created)");
  database.prepare("INSERT INTO credential VALUES ('openai', ?, 1, 1)").run(signIn);
  database.close();
}

const { TURNWISE_MATRIX } = process.env;
const names = TURNWISE_MATRIX === "full" ? Object.keys(agents) : ["claude-code", "codex"];

test.each(names as (keyof typeof agents)[])(
  "%s uses a sign-in that stays outside, and is renewed there",
  async (name) => {
    const { make, model, token, path, signIn, files } = agents[name];
    // For this model Pi marks its optional inputs as required, which a `shell` call would fill with text.
    const call = name === "pi" ? { name: "bash", input: { command: "sh try.sh" } } : { shell: "sh try.sh" };
    const server = await scriptedServer([{ calls: [call] }, "Signed in."]);
    const { renewals, env } = await vendors(server.url, token("REAL-access-1", LATER));
    const agent = await realAgent(name, server);
    const { home, cwd, options } = agent;
    for (const [file, content] of Object.entries({
      ...files,
      [path]: JSON.stringify(signIn(token(`REAL-access-0-${name}`, EXPIRED))),
    })) {
      mkdirSync(dirname(join(home, file)), { recursive: true });
      if (file.endsWith(".db")) storeInDatabase(join(home, file), content);
      else writeFileSync(join(home, file), content, { mode: 0o600 });
    }
    const keyless = Object.entries(options.env).filter(
      ([variable]) => !/_KEY$|DEFAULT_PLUGINS|_BASE_URL$/.test(variable),
    );
    const provider = make({ ...options, env: { ...Object.fromEntries(keyless), ...env } });
    const [dir, asked] = [folder(), [] as unknown[]];
    writeFileSync(join(cwd, "try.sh"), `{ env; grep -rIh -e REAL- -e placeholder ~ ${dir}; } > seen.txt; exit 0`);
    const app = new Orchestrator({
      providers: [provider],
      sandbox: sandbox({ dir }),
      policy: [{ effect: "command", decision: "allow" }],
      approve: ({ actions }) => void asked.push(actions) ?? { decision: "deny" },
    });
    onTestFinished(async () => {
      await app.close();
      await Promise.all([server.close(), agent.close()]);
    });

    const result = await app.conversation({ cwd, model: `${provider.id}/${model}` }).send("Go.").result;
    expect([result.error, result.text, asked]).toEqual([undefined, "Signed in.", []]);
    expect(renewals).toEqual(name.startsWith("opencode") ? [] : [true]);
    expect(readFileSync(join(home, path), "utf8")).toContain("REAL-access-1");
    const seen = readFileSync(join(cwd, "seen.txt"), "utf8");
    expect([seen.includes("placeholder"), seen.includes("REAL-")]).toEqual([true, false]);
  },
);
