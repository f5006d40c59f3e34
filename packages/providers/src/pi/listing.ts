/** Lists models with a process that sees no project, and leaves the user's settings as they are. */
import { copyFile, mkdir, mkdtemp, readdir, rm, stat, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import type { ModelInfo } from "@turnwise/transcript/provider";
import { type AgentOptions, environmentOf } from "../agent/index.ts";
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
    const env = { ...options.env };
    if (dialect.id === "pi") {
      env.PI_CODING_AGENT_DIR = join(folder, "agent");
      await mirror(agentFolder("pi", environmentOf(options)), env.PI_CODING_AGENT_DIR);
    }
    rpc = await Rpc.start(dialect, { ...options, env }, ["--no-session"], folder);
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

/** Pi creates, moves and rewrites files in its folder as it starts, so it is given a stand-in for that folder. */
async function mirror(folder: string, copy: string): Promise<void> {
  await mkdir(copy);
  for (const name of await readdir(folder).catch(() => [])) {
    const [from, to] = [join(folder, name), join(copy, name)];
    const found = await stat(from).catch(() => undefined);
    if (!found || /^(sessions|tools)$|\.(lock|jsonl|log)$/.test(name)) continue;
    if (found.isDirectory()) await symlink(from, to, "junction");
    else if (name === "settings.json") await writeFile(to, withAbsolutePaths(fileText(from), folder));
    // A renewed sign-in replaces the old token at the vendor, so it must reach the real file. Windows may refuse links.
    else if (name === "auth.json") await symlink(from, to).catch(() => copyFile(from, to));
    else if (found.isFile()) await copyFile(from, to);
  }
}

/** Packages and extensions may be named from the folder, and may be what supplies the models. */
function withAbsolutePaths(settings: string, folder: string): string {
  return settings.replace(/"\.\.[\\/][^"]*"/g, (path) => JSON.stringify(resolve(folder, JSON.parse(path))));
}
