import type * as Fs from "node:fs";
import type * as Util from "node:util";

/** An `import` of this module would also load its streams and promises, which slows every start. */
export const fs: typeof Fs = process.getBuiltinModule("node:fs");

/** An `import` of `node:util` would add 20 ms to a start, and the first use of `fs.promises` 5 ms. */
export const promisify: typeof Util.promisify = process.getBuiltinModule("node:util").promisify;
