import { Button, IconButton } from "@radix-ui/themes";
import { ArrowUp, Paperclip, Square, X } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useEffect, useRef } from "react";
import { useAction } from "../actions.ts";
import { failureOf } from "../plain-words.ts";
import { Action, isSubmitKey } from "../shell/controls.tsx";
import { Loaded, Problem } from "../shell/problem.tsx";
import { useWorkspace } from "../workspace.tsx";
import type { Choice } from "./choice.ts";
import { type Scope, useCompletions } from "./completions.tsx";
import type { Message, MessageDraft } from "./message-draft.ts";
import { Pickers } from "./pickers.tsx";

interface ComposerProps {
  draft: MessageDraft;
  scope: Scope;
  choice: Choice;
  onChoose(choice: Choice): void;
  /** Sends the draft, which is kept if this rejects. */
  onSend(message: Message): Promise<unknown>;
  /** Given while a turn runs. */
  onStop?(): Promise<unknown>;
  /** Set when a message would not simply start a turn: what the empty box and the button then say. */
  purpose?: { placeholder: string; label: string };
  /** What the Up key brings back into an empty box. */
  lastText?: string;
  openRequests?: number;
  /** Shown above the box. */
  children?: ReactNode;
}

export function Composer(props: ComposerProps): ReactNode {
  const { draft, scope, choice, onChoose, onSend, onStop, purpose, lastText, openRequests, children } = props;
  const { text, files } = draft;
  const { nameOf, resources, tell } = useWorkspace();
  const field = useRef<HTMLTextAreaElement>(null);
  const chooser = useRef<HTMLInputElement>(null);
  const attaching = useRef<Promise<unknown>>(undefined);
  const completions = useCompletions(field, text, (text) => draft.change({ text }), { ...scope, model: choice.model });
  const stop = useAction(async () => onStop?.());
  const send = useAction(
    async () => {
      // Enter may come before a pasted file has reached the draft.
      await attaching.current;
      const message = draft.read();
      if (message.text.trim() === "" && message.files.length === 0) return;
      await onSend(message);
      draft.clear(message);
      field.current?.focus();
    },
    { inline: true },
  );
  const isEmpty = text.trim() === "" && files.length === 0;
  const canSend = !send.busy && choice.model !== undefined && !isEmpty;
  // The failure was that of a message which is gone.
  if (isEmpty && send.error) send.reset();
  useEffect(focusField, []);
  // Stop and an approval's buttons go away when they are used, which leaves the keyboard nowhere.
  // biome-ignore lint/correctness/useExhaustiveDependencies: it runs again whenever they may have gone
  useEffect(() => {
    if (document.activeElement === document.body) focusField();
  }, [onStop, openRequests]);

  /** Not on a phone, where it would bring up the keyboard. */
  function focusField(): void {
    if (matchMedia("(pointer: fine)").matches) field.current?.focus();
  }

  // Anywhere on the page, since a browser leaves it to show a file that nothing took.
  useEffect(() => {
    function take(event: DragEvent): void {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      if (event.type === "drop") attach(event.dataTransfer.files);
    }
    function stopOnEscape({ key, defaultPrevented, target }: globalThis.KeyboardEvent): void {
      // A menu, a dialog or another field has its own use for the key.
      const isTaken = defaultPrevented || (target as Element).closest("input, [role=dialog], [role=menu]");
      if (key === "Escape" && onStop && !isTaken) void stop.run();
    }
    const listening = new AbortController();
    addEventListener("keydown", stopOnEscape, { signal: listening.signal });
    for (const type of ["dragover", "drop"] as const) addEventListener(type, take, { signal: listening.signal });
    return () => listening.abort();
  });

  function attach(added: FileList | null): void {
    if (!added?.length) return;
    const keeping = draft.attach([...added]);
    attaching.current = Promise.all([
      attaching.current,
      keeping.catch((thrown) => tell({ text: failureOf(thrown).message, tone: "failure" })),
    ]);
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (completions.takeKey(event)) return;
    if (event.key === "ArrowUp" && text === "" && lastText) {
      event.preventDefault();
      draft.change({ text: lastText });
    }
    if (!isSubmitKey(event)) return;
    event.preventDefault();
    if (canSend) void send.run();
  }

  return (
    <div className="column composer">
      <Loaded resource={resources.providers} name="Agents and models" />
      <Problem {...send} />
      <div className="composer-context">{children}</div>
      <div className="composer-box">
        {files.length > 0 && (
          <div className="chips">
            {files.map((file) => (
              <button
                type="button"
                className="chip"
                key={file.id}
                aria-label={`Remove ${file.name}`}
                onClick={() => draft.detach(file)}
              >
                <Paperclip /> <span>{file.name}</span> <X />
              </button>
            ))}
          </div>
        )}
        {completions.list}
        <textarea
          {...completions.fieldProps}
          ref={field}
          aria-label="Message"
          placeholder={
            purpose?.placeholder ??
            `Message ${choice.model ? nameOf(choice.model) : "an agent"}${choice.trust === "read-only" ? " (read-only)" : ""}`
          }
          rows={2}
          value={text}
          readOnly={send.busy}
          onChange={({ target }) => draft.change({ text: target.value })}
          onKeyDown={onKeyDown}
          // A spreadsheet's cells come as both text and a picture of them.
          onPaste={({ clipboardData }) => clipboardData.getData("text/plain") === "" && attach(clipboardData.files)}
        />
        <div className="composer-tools">
          <div className="composer-pickers">
            <Pickers choice={choice} onChange={onChoose} />
          </div>
          <Action label="Attach files" onClick={() => chooser.current?.click()}>
            <Paperclip />
          </Action>
          <input
            ref={chooser}
            type="file"
            multiple
            hidden
            onChange={({ target }) => {
              attach(target.files);
              target.value = "";
            }}
          />
          {onStop && (
            <Button variant="soft" color="gray" highContrast onClick={() => stop.run()}>
              <Square className="filled" /> Stop
            </Button>
          )}
          {(!onStop || canSend) && (
            <IconButton
              aria-label={purpose?.label ?? "Send"}
              disabled={!canSend}
              loading={send.busy}
              onClick={() => send.run()}
            >
              <ArrowUp />
            </IconButton>
          )}
        </div>
      </div>
    </div>
  );
}
