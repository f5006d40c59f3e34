import { checkOptionNames } from "@turnwise/transcript/options";
import type { Store } from "@turnwise/transcript/store";
import { conversationCases } from "./conversations.ts";
import { coordinationCases } from "./coordination.ts";
import { foldCases } from "./folds.ts";
import { logCases } from "./log.ts";

/** The suite brings no runner: give it the `test` of yours. */
export interface StoreConformanceOptions {
  /** The `test` function of any runner, such as Vitest's or `node:test`'s. */
  test: (name: string, body: () => Promise<void>) => unknown;
  name: string;
  /**
   * Makes empty storage, once per case. Each call of `store` connects to that same storage, as another process would.
   * The suite closes those stores, and then calls `close`.
   */
  setup: () => Storage | Promise<Storage>;
}

interface Storage {
  store: () => Store;
  close?: () => unknown;
}

/** Registers one test for each promise of the `Store` contract. */
export function storeConformance(options: StoreConformanceOptions): void {
  checkOptionNames("storeConformance()", options, { test: true, name: true, setup: true });
  const { test, name, setup } = options;
  for (const [behaviour, check] of Object.entries({
    ...conversationCases,
    ...logCases,
    ...foldCases,
    ...coordinationCases,
  })) {
    test(`${name} ${behaviour}`, async () => {
      const storage = await setup();
      const stores = [storage.store(), storage.store()] as const;
      try {
        await check(...stores);
      } finally {
        for (const store of stores) await store.close();
        await storage.close?.();
      }
    });
  }
}
