/** Where our requests differ from those of the vendors' AI SDK providers, and why. */

/** `pattern` is matched against lines such as `tools.*.strict: false | absent`, with our value first. */
export const explained: { vendors: RegExp; pattern: RegExp; reason: string }[] = [];

/** One line for each field that differs. */
export function differencesBetween(ours: object[], theirs: object[]): string[] {
  const [left, right] = [numbered(ours), numbered(theirs)];
  return left.flatMap((request, index) => [...compare(request, right[index], [])]);
}

/** Ids and signatures are random, so each becomes the order of its first use. What it links stays comparable. */
function numbered(requests: object[]): unknown[] {
  return requests.map((request) => {
    const seen = new Map<string, string>();
    return JSON.parse(JSON.stringify(sorted(request)), (key, value) => {
      if (typeof value !== "string" || !/^(id|\w+_id|signature|thoughtSignature|encrypted_content)$/.test(key)) return value;
      const kind = /id$/.test(key) && !/^(rs|msg|fc)_/.test(value) ? "call" : (/^[a-z]+(?=_)/.exec(value)?.[0] ?? key);
      if (!seen.has(value)) seen.set(value, `${kind} ${[...seen.values()].filter((name) => name.startsWith(kind)).length}`);
      return seen.get(value);
    });
  });
}

function sorted(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(sorted);
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.keys(value).sort().map((key) => [key, sorted(Reflect.get(value, key))]));
}

function* compare(ours: unknown, theirs: unknown, path: string[]): Iterable<string> {
  if (ours instanceof Object && theirs instanceof Object && ours.constructor === theirs.constructor) {
    for (const key of new Set([...Object.keys(ours), ...Object.keys(theirs)])) {
      yield* compare(Reflect.get(ours, key), Reflect.get(theirs, key), [...path, Array.isArray(ours) ? "*" : key]);
    }
  } else if (ours !== theirs) {
    yield `${path.join(".")}: ${JSON.stringify(ours) ?? "absent"} | ${JSON.stringify(theirs) ?? "absent"}`;
  }
}
