/** A document that is sound, but too large. `limit` is a phrase such as "500 MB of memory". */
export class OverLimit extends Error {
  readonly limit: string;

  constructor(limit: string) {
    super(`it is over the limit of ${limit}`);
    this.limit = limit;
  }
}
