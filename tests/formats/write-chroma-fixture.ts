// Writes what a knowledge index keeps in Chroma. Run it in a checkout of the release that is to write it:
//   node --conditions=@turnwise/source tests/formats/write-chroma-fixture.ts tests/formats/0.1.0
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromaIndex } from "@turnwise/knowledge/chroma";
import { dumpChroma, startChroma } from "../real/support/chroma.ts";
import { fillLibrary } from "./library.ts";

const data = mkdtempSync(join(tmpdir(), "turnwise-fixture-"));
const server = await startChroma(data);
try {
  await fillLibrary(chromaIndex({ url: server.url }));
  const lines = (await dumpChroma(server.url)).map((collection) => `${JSON.stringify(collection)}\n`);
  writeFileSync(join(process.argv[2], "chroma.jsonl"), lines.join(""));
} finally {
  await server.close();
  rmSync(data, { recursive: true });
}
