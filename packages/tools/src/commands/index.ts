/** For core: finds, reads and fills in agents' command files. Whether a file may be read, or a line run, is core's to ask. */
export { type CommandFile, findCommands, typable } from "./find.ts";
export { type Mention, mentionsIn } from "./mentions.ts";
export { commandFolders } from "./places.ts";
export { readCommand } from "./read.ts";
export { fillIn, type Piece } from "./template.ts";
