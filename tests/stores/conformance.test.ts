import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { sqliteStore } from "@turnwise/core/sqlite";
import { storeConformance } from "@turnwise/testing";
import { test } from "vitest";
import { memoryStore } from "../../packages/core/src/stores/memory.ts";

storeConformance({
  test,
  name: "memoryStore",
  setup() {
    const store = memoryStore();
    return { store: () => store };
  },
});

storeConformance({
  test,
  name: "sqliteStore",
  setup() {
    const folder = mkdtempSync(join(tmpdir(), "turnwise-"));
    return { store: () => sqliteStore(join(folder, "chats.db")), close: () => rmSync(folder, { recursive: true }) };
  },
});
