import type { Page } from "@turnwise/transcript/store";

export async function allPages<Item>(read: (cursor: string | undefined) => Promise<Page<Item>>): Promise<Item[]> {
  const items: Item[] = [];
  for await (const page of pagesOf(read)) items.push(...page);
  return items;
}

export async function* pagesOf<Item>(
  read: (cursor: string | undefined) => Promise<Page<Item>>,
): AsyncGenerator<Item[]> {
  let cursor: string | undefined;
  do {
    const page = await read(cursor);
    yield page.items;
    cursor = page.cursor;
  } while (cursor !== undefined);
}

const MAX_SOURCE_PAGE = 1000;

/** Fills a page of `limit` from a source of which only some items count. Its cursor is just past the last one it keeps. */
export async function filteredPage<Source, Item>(
  { limit = 50, cursor }: { limit?: number; cursor?: string },
  read: (range: { limit: number; cursor?: string }) => Promise<Page<Source>>,
  pick: (source: Source) => Item | undefined | Promise<Item | undefined>,
): Promise<Page<Item>> {
  const items: Item[] = [];
  let next = cursor;
  let size = Math.min(limit, MAX_SOURCE_PAGE);
  for (;;) {
    const page = await read({ limit: size, cursor: next });
    const picked: Item[] = [];
    let used = 0;
    while (used < page.items.length && items.length + picked.length < limit) {
      const item = await pick(page.items[used++] as Source);
      if (item !== undefined) picked.push(item);
    }
    if (used < page.items.length) {
      // A cursor comes only at the end of a page, so this one is read again, as far as it was needed.
      size = used;
      continue;
    }
    items.push(...picked);
    next = page.cursor;
    if (next === undefined || items.length === limit) return { items, ...(next !== undefined && { cursor: next }) };
    // Pages grow, so that items that are far apart do not take a read each.
    size = Math.min(2 * size, MAX_SOURCE_PAGE);
  }
}
