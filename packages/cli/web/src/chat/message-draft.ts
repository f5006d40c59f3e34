import { discardFiles, type KeptFile, keepFile, newKey, readDraft, useDraft, writeDraft } from "../drafts.ts";

/** As base64 they grow by a third, and the gateway takes 32 MiB. */
const MAX_ATTACHED_BYTES = 20 * 2 ** 20;

export interface Message {
  text: string;
  files: KeptFile[];
  /** The same until the message changes, so that sending it again after a lost reply makes no second turn. */
  key: string;
  /** Set once it was sent as steering, which takes no key: where the log stood then. */
  steeredAfter?: number;
}

export interface MessageDraft extends Message {
  /** As it is now, which may be later than this render. */
  read(): Message;
  change(changes: Partial<Message>): void;
  attach(files: File[]): Promise<void>;
  detach(file: KeptFile): void;
  /** Adds it to the draft of another conversation. */
  moveTo(conversationId: string): void;
  /** Discards what was sent. What another tab has added meanwhile stays. */
  clear(sent: Message): void;
}

const EMPTY: Message = { text: "", files: [], key: "" };

/** The unsent message of a conversation, or of `new`. */
export function useMessageDraft(conversationId: string): MessageDraft {
  const name = `${conversationId}/message`;
  const [message = EMPTY, set] = useDraft<Message>(name);
  function edit(changesTo: (now: Message) => Partial<Message>): void {
    set((now = EMPTY) => {
      const next = { text: now.text, files: now.files, key: newKey(), ...changesTo(now) };
      return next.text === "" && next.files.length === 0 ? undefined : next;
    });
  }
  return {
    ...message,
    read: () => readDraft(name) ?? EMPTY,
    change: (changes) => edit(() => changes),
    async attach(added) {
      if ([...message.files, ...added].reduce((bytes, { size }) => bytes + size, 0) > MAX_ATTACHED_BYTES)
        throw new Error("A message may carry 20 MB. Put larger files in the project folder.");
      const kept = await Promise.all(added.map(keepFile));
      edit(({ files }) => ({ files: [...files, ...kept] }));
    },
    detach(file) {
      edit(({ files }) => ({ files: files.filter(({ id }) => id !== file.id) }));
      discardFiles([file]);
    },
    moveTo(otherId) {
      const other = readDraft<Message>(`${otherId}/message`) ?? EMPTY;
      const text = [other.text, message.text].filter(Boolean).join("\n\n");
      writeDraft(`${otherId}/message`, { text, files: [...other.files, ...message.files], key: newKey() });
      set(undefined);
    },
    clear(sent) {
      edit(({ text, files }) => ({
        text: text === sent.text ? "" : text,
        files: files.filter(({ id }) => !sent.files.some((file) => file.id === id)),
      }));
      discardFiles(sent.files);
    },
  };
}
