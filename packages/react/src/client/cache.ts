import { bytesOf } from "@turnwise/transcript/cache";

/** Where a client keeps what it has read. A cache that fails is only a miss. */
export interface Cache {
  get(key: string): Promise<unknown>;
  set(key: string, value: unknown): Promise<void>;
  delete(key: string): Promise<void>;
}

/** Stored beside each entry, under `[key]`, so that making room reads no conversation. */
interface Use {
  bytes: number;
  at: number;
}

/**
 * Keeps conversations in IndexedDB, so that they show at once and can be read offline. Past about `maxBytes` (default
 * 128 MiB) it drops those used longest ago. Give each user a `name` of their own, and call `clear()` when they sign out.
 */
export function indexedDbCache(
  name = "turnwise",
  { maxBytes = 128 * 2 ** 20 }: { maxBytes?: number } = {},
): Cache & { clear(): Promise<void> } {
  let opening: ReturnType<typeof open> | undefined;
  const database = (): ReturnType<typeof open> => (opening ??= open(name));
  /** Room is made at a page's first write, and again after so many bytes. */
  let bytesUntilTrim = 0;
  return {
    async get(key) {
      const { idb, store } = await database();
      const [value, use] = await idb.getMany([key, [key]], store);
      // A full disk must not turn a hit into a miss.
      if (use) idb.set([key], { ...use, at: Date.now() }, store).catch(() => {});
      return value;
    },
    async set(key, value) {
      const { idb, store } = await database();
      const use: Use = { bytes: bytesOf(value), at: Date.now() };
      await idb.setMany(
        [
          [key, value],
          [[key], use],
        ],
        store,
      );
      bytesUntilTrim -= use.bytes;
      if (bytesUntilTrim > 0) return;
      bytesUntilTrim = maxBytes / 8;
      await trim({ idb, store }, maxBytes);
    },
    delete: (key) => database().then(({ idb, store }) => idb.delMany([key, [key]], store)),
    clear: () => database().then(({ idb, store }) => idb.clear(store)),
  };
}

async function trim({ idb, store }: Awaited<ReturnType<typeof open>>, maxBytes: number): Promise<void> {
  const keys = (await idb.keys(store)).filter((key) => typeof key === "string");
  const uses: (Use | undefined)[] = await idb.getMany(
    keys.map((key) => [key]),
    store,
  );
  const entries: (Use & { key: string })[] = [];
  for (const [index, key] of keys.entries()) {
    // Version 0.1 stored no use.
    const use = uses[index] ?? { bytes: bytesOf(await idb.get(key, store)), at: 0 };
    if (!uses[index]) await idb.set([key], use, store);
    entries.push({ ...use, key });
  }
  let room = maxBytes;
  const dropped: IDBValidKey[] = [];
  for (const { key, bytes } of entries.sort((a, b) => b.at - a.at)) {
    if (bytes <= room) room -= bytes;
    else dropped.push(key, [key]);
  }
  await idb.delMany(dropped, store);
}

type Idb = typeof import("idb-keyval");

async function open(name: string): Promise<{ idb: Idb; store: ReturnType<Idb["createStore"]> }> {
  const idb = await import("idb-keyval");
  return { idb, store: idb.createStore(name, "entries") };
}

/** Keys carry the version of the stored format, so that another version's entries are misses. */
export function forgiving(cache: Cache | undefined): Cache {
  return {
    get: async (key) => cache?.get(`1/${key}`).catch(() => undefined),
    set: async (key, value) => cache?.set(`1/${key}`, value).catch(() => undefined),
    delete: async (key) => cache?.delete(`1/${key}`).catch(() => undefined),
  };
}
