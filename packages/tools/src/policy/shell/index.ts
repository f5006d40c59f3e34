/** Loaded at the first command, with the parser. */
export { subjectsOf } from "./commands.ts";
export { filesOf } from "./files.ts";
export { readLine } from "./line.ts";
