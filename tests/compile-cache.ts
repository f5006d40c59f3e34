import { join } from "node:path";

/** For a program that a test starts from source. It then starts in about half the time. */
export const compileCache = { NODE_COMPILE_CACHE: join(import.meta.dirname, "../node_modules/.cache/compiled") };
