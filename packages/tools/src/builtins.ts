/** What the gate uses of Node. An `import` of these modules runs all their lazy getters, which adds 30 ms to a start. */
import type * as Fs from "node:fs";
import type * as Util from "node:util";

export const fs: typeof Fs = process.getBuiltinModule("node:fs");

/** Node's own. */
export const isDeepStrictEqual: typeof Util.isDeepStrictEqual = process.getBuiltinModule("node:util").isDeepStrictEqual;
