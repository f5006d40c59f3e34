import { type Client, type Resource, useResource } from "@turnwise/react";
import type { Page } from "@turnwise/transcript/store";
import { useState } from "react";

type Load<Item> = (client: Client, query: { limit: number; cursor?: string }) => Promise<Page<Item>>;

/** A list that is kept fresh, and grows by a page with `more`, which is absent at its end. */
export function usePages<Item>(key: string, load: Load<Item>): Resource<Page<Item>> & { more?(): void } {
  const [pages, setPages] = useState(1);
  async function loadAll(client: Client): Promise<Page<Item>> {
    let all = await load(client, { limit: 100 });
    for (let page = 1; page < pages && all.cursor; page++) {
      const next = await load(client, { limit: 100, cursor: all.cursor });
      all = { items: [...all.items, ...next.items], cursor: next.cursor };
    }
    return all;
  }
  const resource = useResource(`${pages} ${key}`, loadAll, { refreshMs: 3000 });
  return { ...resource, more: resource.data?.cursor ? () => setPages(pages + 1) : undefined };
}
