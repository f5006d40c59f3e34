const MAX_GROUP = 200;
/** How long a group waits for the one before it. Past that, a slow statement or a dead connection holds up no other. */
const PATIENCE_MS = 50;

/** A row that answers one call of a group. `call` counts from 1, as `WITH ORDINALITY` does. */
export type Answer<Row> = Row & { call: number };

/**
 * Turns a statement that serves many calls into a function for one, which resolves to that call's rows. Calls that are
 * made in one tick, or while a statement is under way, share the next. So a busier process sends larger groups.
 */
export function grouped<Call, Row>(run: (calls: Call[]) => Promise<Answer<Row>[]>): (call: Call) => Promise<Row[]> {
  const waiting: { call: Call; resolve(rows: Row[]): void; reject(error: unknown): void }[] = [];

  async function send(group: typeof waiting): Promise<void> {
    try {
      const rows = Map.groupBy(await run(group.map(({ call }) => call)), ({ call }) => call);
      for (const [index, { resolve }] of group.entries()) resolve(rows.get(index + 1) ?? []);
    } catch (error) {
      for (const { reject } of group) reject(error);
    }
  }

  let isSending = false;
  async function sendAll(): Promise<void> {
    isSending = true;
    do {
      await new Promise(setImmediate);
      const { promise, resolve } = Promise.withResolvers<void>();
      const timer = setTimeout(resolve, PATIENCE_MS);
      void send(waiting.splice(0, MAX_GROUP)).then(resolve);
      await promise;
      clearTimeout(timer);
    } while (waiting.length > 0);
    isSending = false;
  }

  return (call) =>
    new Promise((resolve, reject) => {
      waiting.push({ call, resolve, reject });
      if (!isSending) void sendAll();
    });
}

/** Rows of values as one array for each column, which is what `unnest` takes. */
export function columnsOf(rows: unknown[][], width: number): unknown[][] {
  return Array.from({ length: width }, (_, column) => rows.map((row) => row[column]));
}
