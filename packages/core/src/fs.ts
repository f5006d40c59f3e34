import type * as Fs from "node:fs";

/** An `import` of this module would also load its streams and promises, which slows every start. */
export const fs: typeof Fs = process.getBuiltinModule("node:fs");
