const BATCH = 16;

/**
 * For work that deletes: SQLite rebuilds its file after a delete, and deletes that come together share one rebuild.
 * After a failure it rejects once the rest of that batch has ended.
 */
export async function inBatches<Item>(items: readonly Item[], work: (item: Item) => Promise<void>): Promise<void> {
  for (let start = 0; start < items.length; start += BATCH) {
    const batch = items.slice(start, start + BATCH).map(work);
    await Promise.allSettled(batch);
    await Promise.all(batch);
  }
}
