import { Button, Flex, Text, TextArea } from "@radix-ui/themes";
import type { Part, TurnState } from "@turnwise/transcript";
import { Pencil } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Action } from "../shell/controls.tsx";
import { useWorkspace } from "../workspace.tsx";
import { Attachment } from "./attachment.tsx";
import { useChat } from "./context.ts";

function textOf(parts: Part[]): string {
  return parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n\n");
}

export function Bubble({ parts, children }: { parts: Part[]; children?: ReactNode }): ReactNode {
  const text = textOf(parts);
  return (
    <div className="user">
      {children}
      <div className="bubble">
        {/* biome-ignore lint/suspicious/noArrayIndexKey: a message's parts never change */}
        {parts.map((part, index) => part.type !== "text" && <Attachment key={index} part={part} />)}
        {text && <p>{text}</p>}
      </div>
    </div>
  );
}

export function TurnInput({ turn }: { turn: TurnState }): ReactNode {
  const { resend } = useChat();
  const { attempt } = useWorkspace();
  const [draft, setDraft] = useState<string>();
  if (draft === undefined) {
    return (
      <Bubble parts={turn.input}>
        <Action label="Edit" onClick={() => setDraft(textOf(turn.input))}>
          <Pencil />
        </Action>
      </Bubble>
    );
  }
  return (
    <form className="editing" action={async () => void (await attempt(resend(turn, draft)))}>
      <TextArea
        aria-label="Edited message"
        size="3"
        rows={3}
        autoFocus
        required
        value={draft}
        onChange={({ target }) => setDraft(target.value)}
        onKeyDown={({ key }) => key === "Escape" && setDraft(undefined)}
      />
      <Flex gap="2" mt="2" align="center">
        <Text size="1" color="gray" className="grow">
          This starts a branch. The original, and any changed files, stay as they are.
        </Text>
        <Button type="button" variant="soft" color="gray" onClick={() => setDraft(undefined)}>
          Cancel
        </Button>
        <Button>Send edit</Button>
      </Flex>
    </form>
  );
}
