import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

export const TOOLCHAIN = join(import.meta.dirname, "..", "..", "..", ".toolchain", "cluster");

/** The folders that hold Postgres and Temporal: the checkout's own if it has them, or else those on PATH. */
export function findPrograms(): { postgres?: string; temporal?: string; missing: string[] } {
  const folders = [join(TOOLCHAIN, "bin"), ...(process.env.PATH ?? "").split(delimiter)];
  const postgres = folders.find((folder) => existsSync(join(folder, "initdb")) && hasPgvector(folder));
  const temporal = folders.find((folder) => existsSync(join(folder, "temporal")));
  const missing = [
    ...(postgres ? [] : ["Postgres (initdb, postgres, pg_config) with pgvector"]),
    ...(temporal ? [] : ["temporal"]),
  ];
  return { postgres, temporal, missing };
}

function hasPgvector(folder: string): boolean {
  const { stdout } = spawnSync(join(folder, "pg_config"), ["--sharedir"], { encoding: "utf8" });
  return existsSync(join(stdout?.trim() ?? "", "extension", "vector.control"));
}
