/** Lists models with a process that sees no project, and leaves the user's settings as they are. */
import { copyFile, mkdir, mkdtemp, readdir, rm, stat, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { isAbsolute, join, relative, resolve } from "node:path";
import type { ModelInfo } from "@turnwise/transcript/provider";
import { type AgentOptions, type Environment, environmentOf, homeOf } from "../agent/index.ts";
import { mirrorFolder } from "../agent/scratch.ts";
import type { Dialect } from "./dialects.ts";
import { Rpc } from "./rpc.ts";
import { EFFORTS, referenceOf } from "./settings.ts";
import { agentFolder, fileText } from "./user-files.ts";

export async function listModels(
  dialect: Dialect,
  options: AgentOptions,
  onStart: (rpc: Rpc, gone: Promise<unknown>) => void,
): Promise<ModelInfo[]> {
  const folder = await mkdtemp(join(tmpdir(), "turnwise-pi-"));
  let rpc: Rpc | undefined;
  try {
    const standIn = dialect.id === "pi" ? standInForPi : standInForOmp;
    const env = { ...options.env, ...(await standIn(environmentOf(options), join(folder, "stand-in"))) };
    const probe = { ...options, env, isProbe: true };
    rpc = await Rpc.start(dialect, probe, ["--no-session"], folder);
    onStart(rpc, rpc.process.exited);
    const { model: current } = await rpc.state();
    return (await rpc.models()).map((model) => ({
      id: referenceOf(model),
      ...(model.name && { name: model.name }),
      ...(current && referenceOf(current) === referenceOf(model) && { isDefault: true }),
      ...(model.contextWindow && { contextTokens: model.contextWindow }),
      ...(model.reasoning && { efforts: EFFORTS }),
    }));
  } finally {
    await rpc?.process.close();
    await rm(folder, { recursive: true, force: true });
  }
}

async function standInForPi(env: Environment, copy: string): Promise<Environment> {
  await mirror(agentFolder("pi", env), copy);
  return { PI_CODING_AGENT_DIR: copy };
}

/** Its logs are in the folder above its settings, which can be named only from the home folder. */
async function standInForOmp(env: Environment, copy: string): Promise<Environment> {
  const fromHome = relative(homeOf(env), copy);
  if (isAbsolute(fromHome)) return {};
  await mirrorFolder(join(homeOf(env), env.PI_CONFIG_DIR || ".omp"), copy, ["agent", "logs", "run"]);
  await mirror(agentFolder("omp", env), join(copy, "agent"));
  return { PI_CONFIG_DIR: fromHome, PI_CODING_AGENT_DIR: join(copy, "agent") };
}

/** The agents create, move and rewrite files in their folder as they start, so they are given a stand-in for it. */
async function mirror(folder: string, copy: string): Promise<void> {
  await mkdir(copy);
  for (const name of await readdir(folder).catch(() => [])) {
    const [from, to] = [join(folder, name), join(copy, name)];
    const found = await stat(from).catch(() => undefined);
    if (!found || /^(sessions|tools|agent\.db-\w+)$|\.(lock|jsonl|log)$/.test(name)) continue;
    if (found.isDirectory()) await symlink(from, to, "junction");
    else if (name === "settings.json") await writeFile(to, withAbsolutePaths(fileText(from), folder));
    // A renewed sign-in replaces the old token at the vendor, so it must reach the real file. Windows may refuse links.
    else if (name === "auth.json" || name === "agent.db") await symlink(from, to).catch(() => copyFile(from, to));
    else if (found.isFile()) await copyFile(from, to);
  }
}

/** Packages and extensions may be named from the folder, and may be what supplies the models. */
function withAbsolutePaths(settings: string, folder: string): string {
  return settings.replace(/"\.\.[\\/][^"]*"/g, (path) => JSON.stringify(resolve(folder, JSON.parse(path))));
}
