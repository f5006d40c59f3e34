// What the scripted model does for each prompt, and so what every library must end up with.
// All that runs in a measured process is plain JavaScript: Node's type stripper would add to its CPU and memory.

/**
 * A turn makes `steps` tool calls, one after another, and then answers in `deltas` pieces. With `gapMs` each piece is
 * a write of its own. With `stamped` each holds the time at which it was written.
 * @type {Record<string, { deltas: number, gapMs?: number, stamped?: boolean, steps?: number, argumentBytes?: number }>}
 */
export const scripts = {
  short: { deltas: 20 },
  "short-loop": { deltas: 20, steps: 2 },
  burst: { deltas: 100_000 },
  paced: { deltas: 2000, gapMs: 1 },
  "long-loop": { deltas: 20, steps: 500 },
  arguments: { deltas: 20, steps: 1, argumentBytes: 1_000_000 },
  crowd: { deltas: 200, gapMs: 20 },
  "stamped-fast": { deltas: 2000, gapMs: 1, stamped: true },
  "stamped-slow": { deltas: 150, gapMs: 20, stamped: true },
};

export const maxSteps = 1000;
export const tool = { name: "note", description: "Keeps a note" };

/** Four characters that depend on their place, so that a piece that is lost, repeated or moved shows. */
export function piece(index) {
  return `${(index % 46_656).toString(36).padStart(3, "0")} `;
}

export function pieces(count) {
  return Array.from({ length: count }, (_, index) => piece(index));
}

export function noteOf({ argumentBytes = 40 }, step) {
  return `Step ${step} `.padEnd(argumentBytes, "of the plan ");
}

export function resultOf(step) {
  return `Result ${step} `.padEnd(1024, "was kept ");
}

/** The monotonic clock is the machine's, so all processes read the same one. */
export function nowMicros() {
  return Number(process.hrtime.bigint() / 1000n);
}
