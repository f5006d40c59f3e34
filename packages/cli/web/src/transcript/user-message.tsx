import { Button, Flex, Text, TextArea } from "@radix-ui/themes";
import { saidIn } from "@turnwise/react";
import type { Part, TurnState } from "@turnwise/transcript";
import { ChevronLeft, ChevronRight, Pencil } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { useLocation } from "wouter";
import { useAction } from "../actions.ts";
import type { Siblings } from "../chat/versions.ts";
import { useDraft } from "../drafts.ts";
import { chatPath, textOf } from "../format.ts";
import { Action, isSubmitKey } from "../shell/controls.tsx";
import { Problem } from "../shell/problem.tsx";
import { Attachment } from "./attachment.tsx";
import { useChat } from "./context.ts";

export function Bubble({
  parts,
  footer,
  children,
}: {
  parts: Part[];
  footer?: ReactNode;
  children?: ReactNode;
}): ReactNode {
  const text = textOf(parts);
  return (
    <>
      <div className="user">
        {children}
        <div className="bubble">
          {/* biome-ignore lint/suspicious/noArrayIndexKey: a message's parts never change */}
          {parts.map((part, index) => part.type !== "text" && <Attachment key={index} part={part} />)}
          {text && <p>{text}</p>}
        </div>
      </div>
      {footer && <div className="bubble-footer hint">{footer}</div>}
    </>
  );
}

export function TurnInput({ turn, afterTurnId }: { turn: TurnState; afterTurnId: string | null }): ReactNode {
  const { id, resend, siblingsAt, whole } = useChat();
  const [draft, setDraft] = useDraft<string>(`${id}/edit/${turn.id}`);
  // A draft that scrolls back into view must not take the keyboard.
  const [wasOpened, setOpened] = useState(false);
  const editButton = useRef<HTMLButtonElement>(null);
  const send = useAction(
    async (text: string, key) => {
      await resend(turn, key, text);
      setDraft(undefined);
    },
    { inline: true },
  );

  function open(): void {
    setOpened(true);
    setDraft(textOf(saidIn(whole(turn))));
  }

  function close(): void {
    flushSync(() => setDraft(undefined));
    editButton.current?.focus();
  }

  if (draft === undefined) {
    const siblings = siblingsAt(afterTurnId);
    return (
      <Bubble parts={turn.input} footer={siblings && <Versions {...siblings} model={turn.model} />}>
        {turn.status !== "queued" && (
          <Action ref={editButton} label="Edit" onClick={open}>
            <Pencil />
          </Action>
        )}
      </Bubble>
    );
  }

  const text = draft.trim();
  function onKeyDown(event: KeyboardEvent): void {
    if (event.key !== "Escape" && !isSubmitKey(event)) return;
    event.preventDefault();
    if (event.key === "Escape") close();
    else if (text) void send.run(text);
  }
  return (
    <div className="editing">
      <TextArea
        aria-label="Edited message"
        size="3"
        rows={3}
        autoFocus={wasOpened}
        readOnly={send.busy}
        value={draft}
        onChange={({ target }) => setDraft(target.value)}
        onKeyDown={onKeyDown}
      />
      <Problem error={send.error} retry={text ? () => send.run(text) : undefined} />
      <Flex gap="2" mt="2" align="center">
        <Text size="1" color="gray" className="grow">
          {text
            ? "This stops any running turn, and makes a new version. Changed files stay as they are."
            : "A message cannot be empty."}
        </Text>
        <Button variant="soft" color="gray" onClick={close}>
          Cancel
        </Button>
        <Button disabled={!text} loading={send.busy} onClick={() => send.run(text)}>
          Send edit
        </Button>
      </Flex>
    </div>
  );
}

/** For a version that has no message of its own, because it was refused or never arrived: the way to the others. */
export function VersionsWithoutMessage({ afterTurnId }: { afterTurnId: string | null }): ReactNode {
  const siblings = useChat().siblingsAt(afterTurnId);
  return (
    siblings && (
      <div className="bubble-footer hint">
        <Versions {...siblings} />
      </div>
    )
  );
}

function Versions({ ids, index, model }: Siblings & { model?: string }): ReactNode {
  const [, navigate] = useLocation();
  const step = (label: string, id: string | undefined, icon: ReactNode): ReactNode => (
    <Action label={label} data-repeats disabled={!id} onClick={() => id && navigate(chatPath(model, id))}>
      {icon}
    </Action>
  );
  return (
    <>
      {step("Previous version", ids[index - 1], <ChevronLeft />)}
      {index + 1} of {ids.length}
      {step("Next version", ids[index + 1], <ChevronRight />)}
    </>
  );
}
