import { Button, IconButton } from "@radix-ui/themes";
import type { Input } from "@turnwise/react";
import { ArrowUp, Paperclip, Square, Wrench, X } from "lucide-react";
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
  /** Shown above the box. */
  children?: ReactNode;
}

export function Composer({ draftId, choice, onChoose, onSend, onStop, children }: ComposerProps): ReactNode {
  const { attempt, nameOf } = useWorkspace();
  const [text, setText] = useDraft(draftId);
  const [files, setFiles] = useState<{ id: number; file: File }[]>([]);
  const [sending, setSending] = useState(false);
  const field = useRef<HTMLTextAreaElement>(null);
  const chooser = useRef<HTMLInputElement>(null);
  const canSend = !sending && choice.model !== undefined && (text.trim() !== "" || files.length > 0);
  useEffect(() => {
    if (matchMedia("(pointer: fine)").matches) field.current?.focus();
  }, []);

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
                <Paperclip /> {file.name} <X />
              </button>
            ))}
          </div>
        )}
        <textarea
          ref={field}
          aria-label="Message"
          placeholder={
            onStop ? "Steer it while it works" : `Message ${choice.model ? nameOf(choice.model) : "an agent"}`
          }
          rows={2}
          value={text}
          readOnly={sending}
          onChange={({ target }) => setText(target.value)}
          onKeyDown={onKeyDown}
          // A spreadsheet's cells come as both text and a picture of them.
          onPaste={({ clipboardData }) => clipboardData.getData("text/plain") === "" && attach(clipboardData.files)}
          onDrop={(event) => {
            if (event.dataTransfer.files.length > 0) event.preventDefault();
            attach(event.dataTransfer.files);
          }}
        />
        <div className="composer-tools">
          <div className="composer-pickers">
            <Pickers choice={choice} onChange={onChoose} />
          </div>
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
