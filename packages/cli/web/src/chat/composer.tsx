import { Button, IconButton } from "@radix-ui/themes";
import type { Input } from "@turnwise/react";
import { ArrowUp, Eye, Paperclip, Square, Wrench, X } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useEffect, useRef, useState } from "react";
import { Action } from "../shell/controls.tsx";
import { useWorkspace } from "../workspace.tsx";
import type { Choice } from "./choice.ts";
import { Pickers } from "./pickers.tsx";

/** As base64 they grow by a third, and the gateway takes 32 MiB. */
const MAX_ATTACHED_BYTES = 20 * 2 ** 20;

interface ComposerProps {
  /** Names the unsent text, which outlives a reload. */
  draftId: string;
  choice: Choice;
  onChoose(choice: Choice): void;
  onSend(input: Input): Promise<unknown>;
  /** Given while a turn runs, when a message steers it. */
  onStop?(): Promise<unknown>;
  openRequests?: number;
  /** Shown above the box. */
  children?: ReactNode;
}

export function Composer({
  draftId,
  choice,
  onChoose,
  onSend,
  onStop,
  openRequests,
  children,
}: ComposerProps): ReactNode {
  const { attempt, nameOf } = useWorkspace();
  const [text, setText] = useDraft(draftId);
  const [files, setFiles] = useState<{ id: number; file: File }[]>([]);
  const [sending, setSending] = useState(false);
  const field = useRef<HTMLTextAreaElement>(null);
  const chooser = useRef<HTMLInputElement>(null);
  const canSend = !sending && choice.model !== undefined && (text.trim() !== "" || files.length > 0);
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
    const listening = new AbortController();
    for (const type of ["dragover", "drop"] as const) addEventListener(type, take, { signal: listening.signal });
    return () => listening.abort();
  });

  function attach(added: FileList | null): void {
    const all = [...files, ...Array.from(added ?? [], (file) => ({ id: Math.random(), file }))];
    if (all.reduce((bytes, { file }) => bytes + file.size, 0) <= MAX_ATTACHED_BYTES) setFiles(all);
    else void attempt(Promise.reject(new Error("A message may carry 20 MB. Put larger files in the project folder.")));
  }

  async function send(): Promise<void> {
    if (!canSend) return;
    setSending(true);
    const sent = await attempt(onSend([text.trim(), ...files.map(({ file }) => file)]));
    setSending(false);
    if (!sent) return;
    setText("");
    setFiles([]);
    field.current?.focus();
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    void send();
  }

  return (
    <div className="column composer">
      <div className="composer-context">{children}</div>
      <div className="composer-box">
        {files.length > 0 && (
          <div className="chips">
            {files.map(({ id, file }) => (
              <button
                type="button"
                className="chip"
                key={id}
                aria-label={`Remove ${file.name}`}
                onClick={() => setFiles(files.filter((each) => each.id !== id))}
              >
                <Paperclip /> <span>{file.name}</span> <X />
              </button>
            ))}
          </div>
        )}
        <textarea
          ref={field}
          aria-label="Message"
          placeholder={
            onStop
              ? "Steer it while it works"
              : `Message ${choice.model ? nameOf(choice.model) : "an agent"}${choice.readOnly ? " (read-only)" : ""}`
          }
          rows={2}
          value={text}
          readOnly={sending}
          onChange={({ target }) => setText(target.value)}
          onKeyDown={onKeyDown}
          // A spreadsheet's cells come as both text and a picture of them.
          onPaste={({ clipboardData }) => clipboardData.getData("text/plain") === "" && attach(clipboardData.files)}
        />
        <div className="composer-tools">
          <div className="composer-pickers">
            <Pickers choice={choice} onChange={onChoose} />
          </div>
          <Action
            label={`Read-only is ${choice.readOnly ? "on: messages can change nothing" : "off"}`}
            aria-label="Read-only"
            aria-pressed={choice.readOnly === true}
            color={choice.readOnly ? "indigo" : "gray"}
            onClick={() => onChoose({ ...choice, readOnly: !choice.readOnly })}
          >
            <Eye />
          </Action>
          <Action
            label={`Workspace tools are ${choice.tools ? "on" : "off"}`}
            aria-label="Workspace tools"
            aria-pressed={choice.tools}
            color={choice.tools ? "indigo" : "gray"}
            onClick={() => onChoose({ ...choice, tools: !choice.tools })}
          >
            <Wrench />
          </Action>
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
            <Button variant="soft" color="gray" highContrast onClick={() => attempt(onStop())}>
              <Square className="filled" /> Stop
            </Button>
          )}
          {(!onStop || canSend) && (
            <IconButton aria-label={onStop ? "Steer" : "Send"} disabled={!canSend} loading={sending} onClick={send}>
              <ArrowUp />
            </IconButton>
          )}
        </div>
      </div>
    </div>
  );
}

function useDraft(id: string): [string, (text: string) => void] {
  const key = `turnwise/1/draft/${id}`;
  const [text, setText] = useState(() => sessionStorage.getItem(key) ?? "");
  function change(next: string): void {
    setText(next);
    // Storage is small, and a huge paste must not throw.
    if (next === "" || next.length > 100_000) sessionStorage.removeItem(key);
    else sessionStorage.setItem(key, next);
  }
  return [text, change];
}
