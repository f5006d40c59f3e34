/** What is done to a stored conversation, apart from its turns. Get it from `loadArchive()`. */
export { abandon, changesOf, fileAfter, isolate, merge, undo } from "../files.ts";
export { copyInto, FIELDS } from "./copy.ts";
export { deleteConversation } from "./delete.ts";
export { exported, joined } from "./export.ts";
export { fork, forkEach } from "./fork.ts";
export { eventsFromMessages } from "./from-messages.ts";
export { fromJsonLines } from "./jsonl.ts";
export { redact } from "./redact.ts";
export { eraseSessions } from "./sessions.ts";
export { requestErasure } from "./sources.ts";
