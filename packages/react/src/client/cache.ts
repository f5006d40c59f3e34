/** Where a client keeps what it has read. A cache that fails is only a miss. */
export interface Cache {
  get(key: string): Promise<unknown>;
  set(key: string, value: unknown): Promise<void>;
  delete(key: string): Promise<void>;
}

/**
 * Keeps conversations in IndexedDB, so that they show at once and can be read offline.
 * Give each user a `name` of their own, and call `clear()` when they sign out.
 */
export function indexedDbCache(name = "turnwise"): Cache & { clear(): Promise<void> } {
  let opening: ReturnType<typeof open> | undefined;
  const database = (): ReturnType<typeof open> => (opening ??= open(name));
  return {
    get: (key) => database().then(({ idb, store }) => idb.get(key, store)),
    set: (key, value) => database().then(({ idb, store }) => idb.set(key, value, store)),
    delete: (key) => database().then(({ idb, store }) => idb.del(key, store)),
    clear: () => database().then(({ idb, store }) => idb.clear(store)),
  };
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
