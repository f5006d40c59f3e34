import { join } from "node:path";
import { type LocalServer, startLocalServer, toolchain } from "./local-server.ts";

export function startChroma(data: string): Promise<LocalServer> {
  const program = "import sys, chromadb_rust_bindings as chroma; chroma.cli(sys.argv)";
  return startLocalServer(join(toolchain, "chroma", "bin", "python"), "/api/v2/heartbeat", (port) => ({
    args: ["-c", program, "run", "--path", data, "--host", "127.0.0.1", "--port", `${port}`],
    env: { ANONYMIZED_TELEMETRY: "False" },
  }));
}

async function send(url: string, path: string, body?: object) {
  const response = await fetch(`${url}/api/v2/tenants/default_tenant/databases/default_database/collections${path}`, {
    method: body ? "POST" : "GET",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** Every collection with its records. Unlike Chroma's own files, this does not depend on Chroma's version. */
export async function dumpChroma(url: string) {
  const dump = [];
  for (const { id, name, configuration_json } of await send(url, "")) {
    const include = ["documents", "metadatas", "embeddings"];
    const { ids, documents, metadatas, embeddings } = await send(url, `/${id}/get`, { include });
    const configuration = { hnsw: { space: configuration_json.hnsw.space } };
    dump.push({ name, configuration, records: { ids, documents, metadatas, embeddings } });
  }
  return dump;
}

export async function restoreChroma(url: string, dump) {
  for (const { records, ...collection } of dump) {
    const { id } = await send(url, "", collection);
    await send(url, `/${id}/add`, records);
  }
}
