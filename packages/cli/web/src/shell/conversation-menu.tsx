import { Button, Dialog, DropdownMenu, Flex, IconButton, TextField } from "@radix-ui/themes";
import { type Client, type ConversationSummary, useClient } from "@turnwise/react";
import { Ellipsis } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";
import { useLocation } from "wouter";
import { useAction } from "../actions.ts";
import { discardDrafts, useDraft } from "../drafts.ts";
import { chatAt } from "../format.ts";
import { useWorkspace } from "../workspace.tsx";
import { describeLeft } from "./left-behind.ts";
import { Problem } from "./problem.tsx";
import { saveAs } from "./save-file.ts";

interface MenuProps {
  conversation: ConversationSummary;
  label: string;
}

/** What can be done to a whole chat, from its row or its header. */
export function ConversationMenu({ conversation, label }: MenuProps): ReactNode {
  const [dialog, setDialog] = useState<"rename" | "delete">();
  const menu = useRef<HTMLButtonElement>(null);
  const isDeleted = useRef(false);
  const client = useClient();
  const download = useAction(async (format: "markdown" | "jsonl") => {
    const name = `${conversation.title ?? "Untitled"}.${format === "markdown" ? "md" : format}`;
    saveAs(name, await client.conversations.export(conversation.id, format));
  });
  /** A deleted conversation's row is about to go, and would take the keyboard with it. */
  function restoreFocus(event: Event): void {
    event.preventDefault();
    const content = document.querySelector<HTMLElement>("#content textarea") ?? document.getElementById("content");
    ((!isDeleted.current && menu.current) || content)?.focus();
  }
  function done(): void {
    isDeleted.current = dialog === "delete";
    setDialog(undefined);
  }
  const Form = dialog === "delete" ? Delete : Rename;
  return (
    <>
      <DropdownMenu.Root modal={false}>
        <DropdownMenu.Trigger>
          <IconButton ref={menu} size="1" variant="ghost" color="gray" className="quiet" aria-label={label}>
            <Ellipsis />
          </IconButton>
        </DropdownMenu.Trigger>
        <DropdownMenu.Content variant="soft">
          <DropdownMenu.Item onSelect={() => setDialog("rename")}>Rename</DropdownMenu.Item>
          <DropdownMenu.Item onSelect={() => download.run("markdown")}>Export as Markdown</DropdownMenu.Item>
          <DropdownMenu.Item onSelect={() => download.run("jsonl")}>Export as JSON Lines</DropdownMenu.Item>
          <DropdownMenu.Item color="red" onSelect={() => setDialog("delete")}>
            Delete
          </DropdownMenu.Item>
        </DropdownMenu.Content>
      </DropdownMenu.Root>
      {dialog && (
        <Dialog.Root open onOpenChange={() => setDialog(undefined)}>
          <Dialog.Content maxWidth="420px" onCloseAutoFocus={restoreFocus}>
            <Form conversation={conversation} onDone={done} />
          </Dialog.Content>
        </Dialog.Root>
      )}
    </>
  );
}

interface FormProps {
  conversation: ConversationSummary;
  onDone(): void;
}

async function allVersions(client: Client, { id, rootId = id }: ConversationSummary): Promise<string[]> {
  const versions = await client.conversations.versions(id);
  return [...new Set([id, rootId, ...versions.map(({ conversationId }) => conversationId)])];
}

function Rename({ conversation, onDone }: FormProps): ReactNode {
  const client = useClient();
  const [title = conversation.title ?? "", setTitle] = useDraft<string>(`${conversation.id}/title`);
  const rename = useAction(
    async () => {
      for (const id of await allVersions(client, conversation)) await client.conversations.rename(id, title.trim());
      setTitle(undefined);
      onDone();
    },
    { inline: true },
  );
  return (
    <form action={() => rename.run()}>
      <Dialog.Title size="4">Rename this conversation</Dialog.Title>
      <Dialog.Description size="2" color="gray" mb="3">
        The title is shown in the sidebar.
      </Dialog.Description>
      <TextField.Root
        aria-label="Title"
        value={title}
        onChange={({ target }) => setTitle(target.value)}
        required
        maxLength={500}
        pattern=".*\S.*"
      />
      <Problem {...rename} />
      <Buttons onCancel={() => setTitle(undefined)}>
        <Button loading={rename.busy}>Save</Button>
      </Buttons>
    </form>
  );
}

function Delete({ conversation, onDone }: FormProps): ReactNode {
  const client = useClient();
  const { tell, nameOf } = useWorkspace();
  const [, navigate] = useLocation();
  const erase = useAction(
    async () => {
      const ids = await allVersions(client, conversation);
      const { left } = await client.conversations.delete(conversation.id);
      const shownId = chatAt(location.pathname)?.sessionId ?? "";
      for (const id of ids) discardDrafts(id, { wasOnShow: id === shownId });
      onDone();
      if (ids.includes(shownId)) navigate("/");
      const text = describeLeft(left, nameOf);
      if (text) tell({ text, tone: "warning" });
    },
    { inline: true },
  );
  return (
    <form action={() => erase.run()}>
      <Dialog.Title size="4">Delete this conversation</Dialog.Title>
      <Dialog.Description size="2" color="gray" mb="3">
        “{conversation.title ?? "Untitled"}” is erased for good, with all its versions and the sessions that agents made
        for it. Files that it wrote stay.
      </Dialog.Description>
      <Problem {...erase} />
      <Buttons>
        <Button color="red" highContrast loading={erase.busy}>
          Delete
        </Button>
      </Buttons>
    </form>
  );
}

function Buttons({ onCancel, children }: { onCancel?(): void; children: ReactNode }): ReactNode {
  return (
    <Flex gap="2" mt="4" justify="end">
      <Dialog.Close>
        <Button type="button" variant="soft" color="gray" onClick={onCancel}>
          Cancel
        </Button>
      </Dialog.Close>
      {children}
    </Flex>
  );
}
