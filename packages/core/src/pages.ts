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

/** Fills a page of `limit` from a source of which only some items count. It never reads past the last one it keeps. */
export async function filteredPage<Source, Item>(
  { limit = 50, cursor }: { limit?: number; cursor?: string },
  read: (range: { limit: number; cursor?: string }) => Promise<Page<Source>>,
  pick: (source: Source) => Item | undefined | Promise<Item | undefined>,
): Promise<Page<Item>> {
  const items: Item[] = [];
  let next = cursor;
  do {
    const page = await read({ limit: Math.min(limit - items.length, 1000), cursor: next });
    for (const source of page.items) {
      const item = await pick(source);
      if (item !== undefined) items.push(item);
    }
    next = page.cursor;
  } while (next !== undefined && items.length < limit);
  return { items, ...(next !== undefined && { cursor: next }) };
}
