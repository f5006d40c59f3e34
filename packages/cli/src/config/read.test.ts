import { resolve } from "node:path";
import { expect, test } from "vitest";
import { agentOverrides } from "./providers.ts";
import { parseConfig } from "./read.ts";

const parse = (text) => parseConfig(text, "/etc/tw/turnwise.toml", { KEY: "from-env" });

const clean = `[[acp.agents]]
id = "mine"
command = "./agent"
args = ["--acp"]
cwd = "work"

[[endpoints]]
id = "local"
base_url = "http://127.0.0.1:1/v1"
api_key = "\${KEY}"

[[policy]]
effect = "command"
match = "rm *"
decision = "deny"

[[governance.limits]]
hours = 24
cost_usd = 5
`;

test("resolves paths against the file and fills variables in", () => {
  expect(parse(clean)).toEqual({
    acp: { agents: [{ id: "mine", command: resolve("/etc/tw/agent"), args: ["--acp"], cwd: resolve("/etc/tw/work") }] },
    endpoints: [{ id: "local", base_url: "http://127.0.0.1:1/v1", api_key: "from-env" }],
    policy: [{ effect: "command", match: "rm *", decision: "deny" }],
    governance: { limits: [{ per: "user", windowMs: 86_400_000, costUsd: 5 }] },
    mcp: { servers: {} },
    agents: {},
    read_only_commands: true,
    teams: [],
    projects: [],
  });
});

test.each([
  ["CRLF", clean.replaceAll("\n", "\r\n")],
  ["camel case", clean.replace("base_url", "baseURL").replace("api_key", "apiKey")],
  ["dashes and capitals", clean.replace("base_url", "base-url").replace("policy", "Policy").replace("deny", "DENY")],
])("reads %s like the clean file", (_form, text) => {
  expect(parse(text)).toEqual(parse(clean));
});

test.each([
  [clean.replace("args", "argz"), "line 4, acp.agents.argz: there is no such key"],
  [clean.replace('["--acp"]', '[\n"a",\n7]'), "line 6, acp.agents.args: it must be text"],
  [clean.replace('command = "./agent"\n', ""), "line 1, acp.agents.command: it is missing"],
  [clean.replace("{KEY}", "{UNSET}"), "line 10, endpoints.api_key: the variable UNSET is not set"],
  [clean.replace("http://", ""), "line 9, endpoints.base_url: it must be an address"],
  [clean.replace('"local"', '"mine"'), "line 8, endpoints.id: another entry has this id"],
  [clean.replace('"deny"', '"never"'), "line 15, policy.decision: it must be one of allow, deny, ask"],
  [clean.replace("rm *", "!rm"), "line 12, policy: it has a negated pattern"],
  [clean.replace("[[policy]]", "[policy]"), "line 12, policy: it must be a list"],
  [clean.replace('"work"', '"C:\\work"'), "line 5, cwd: this is not valid TOML"],
  ["\n[mcp.servers.docs]\nargs = []", "line 2, mcp.servers.docs: it needs either a command or a url"],
  ['[[governance.content]]\nname = "x"\naction = "warn"\nregex = "("', "line 4, governance.content.regex: it is not a"],
  ['\nmodel = "nobody/x"', "line 2, model: no provider has the id"],
  ['[[teams]]\nid = "t"\nplanner = ["codex", "nobody"]', "line 3, teams.planner: no provider has the id"],
  [clean.replace("http://", "http://me:pw@"), "line 9, endpoints.base_url: a user name or password"],
  ['allow_unenforced = ["codx"]', "line 1, allow_unenforced: no provider has the id"],
  ['[mcp.servers.a]\nurl = "http://a"\nenv = { KEY = "k" }', "line 3, mcp.servers.a.env: it does not go with a url"],
  ['[mcp.servers.a]\ncommand = "a"\nheaders = {}', "line 3, mcp.servers.a.headers: it does not go with a command"],
  ['[[teams]]\nid = "t"\nplanner = "codex"\nroles = {}', "line 4, teams.roles: it has no roles"],
  [clean.replace('"work"', '"C:\\temp"'), "line 5, acp.agents.cwd: a backslash"],
  ["max_steps = 1\nmax_steps = 2", /line 2, max_steps: .* Give it once/],
  ["max_steps\u00A0= 1", /line 1, max_steps: .* no-break space/],
  [clean.replaceAll("\n", "\r"), "LF or CRLF"],
  ["[agents.codx]", "line 1, agents.codx: there is no such key. The keys here are codex, claude-code"],
  ['[agents.pi]\ntrust_project = "no"', "line 2, agents.pi.trust_project: it must be true or false"],
  ['[agents.pi]\n[[acp.agents]]\nid = "pi"\ncommand = "a"', "line 1, agents.pi: an entry of acp.agents replaces"],
  [clean.replace("match", "except = 1\nmatch"), "line 14, policy.except: it must be a pattern or a list"],
  ['[knowledge]\nembedder = "ollama"', 'line 2, knowledge.embedder: it must be "provider/model"'],
  ['[knowledge]\nmemory = "codex"', "line 2, knowledge.memory: it must be a model"],
  [
    '[knowledge]\nembedder = "openai/e"\n[governance]\nmodels = ["ollama"]',
    "line 2, knowledge.embedder: it is not among",
  ],
  ["max_steps = 1\nmaxSteps = 2", "maxSteps: it is given twice"],
])("names the key and line (%#)", (text, message) => {
  expect(() => parse(text)).toThrow(message);
});

test("never quotes a secret", () => {
  const broken = () => parse("[[endpoints]]\napi_key = sk-secret");
  expect(broken).toThrow("line 2, api_key");
  expect(broken).not.toThrow("sk-secret");
});

test("an agent's table becomes its options", () => {
  const text = `[agents.Claude_Code]\ntrustProject = true\ninherit_env = false\nenv = { GH_TOKEN = "\${KEY}" }`;
  expect(agentOverrides(parse(text))).toMatchObject({
    "claude-code": { trustProject: true, inheritEnv: false, env: { GH_TOKEN: "from-env" } },
  });
});
