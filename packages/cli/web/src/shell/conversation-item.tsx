import { Button, Dialog, DropdownMenu, Flex, IconButton, Spinner, TextField } from "@radix-ui/themes";
import { type ConversationSummary, useClient } from "@turnwise/react";
import { Ellipsis, Hand } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";
import { Link, useLocation } from "wouter";
import { usePathname } from "wouter/use-browser-location";
import { chatAt, chatPath } from "../format.ts";
import { useWorkspace } from "../workspace.tsx";
import { Elapsed } from "./controls.tsx";
import { describeLeft } from "./left-behind.ts";

export function ConversationItem({ conversation }: { conversation: ConversationSummary }): ReactNode {
  const { id, model, status, startedAt, title = "Untitled" } = conversation;
  const client = useClient();
  const { attempt, warn, nameOf } = useWorkspace();
  const [, navigate] = useLocation();
  const [dialog, setDialog] = useState<"rename" | "delete">();
  const menu = useRef<HTMLButtonElement>(null);
  const isOpen = chatAt(usePathname())?.sessionId === id;

  async function erase(): Promise<void> {
    if (isOpen) navigate("/");
    const deleting = client.conversations.delete(id);
    if (!(await attempt(deleting))) return;
    setDialog(undefined);
    const left = describeLeft((await deleting).left, nameOf);
    if (left) warn(left);
  }

  async function rename(form: FormData): Promise<void> {
    if (await attempt(client.conversations.rename(id, String(form.get("title")).trim()))) setDialog(undefined);
  }

  return (
    <li className="conversation">
      <Link href={chatPath(model, id)} className="item" aria-current={isOpen ? "page" : undefined}>
        <span>{title}</span>
        {status === "running" && startedAt !== undefined && <Elapsed since={startedAt} />}
        {status === "running" && <Spinner size="1" role="img" aria-label="Running" />}
        {status === "waiting" && <Hand className="waiting" role="img" aria-label="Waiting for you" />}
      </Link>
      <DropdownMenu.Root modal={false}>
        <DropdownMenu.Trigger>
          <IconButton
            ref={menu}
            size="1"
            variant="ghost"
            color="gray"
            className="quiet"
            aria-label={`Options for ${title}`}
          >
            <Ellipsis />
          </IconButton>
        </DropdownMenu.Trigger>
        <DropdownMenu.Content variant="soft">
          <DropdownMenu.Item onSelect={() => setDialog("rename")}>Rename</DropdownMenu.Item>
          <DropdownMenu.Item color="red" onSelect={() => setDialog("delete")}>
            Delete
          </DropdownMenu.Item>
        </DropdownMenu.Content>
      </DropdownMenu.Root>
      {dialog && (
        <Dialog.Root open onOpenChange={() => setDialog(undefined)}>
          <Dialog.Content maxWidth="420px" onCloseAutoFocus={() => menu.current?.focus()}>
            <form action={dialog === "delete" ? erase : rename}>
              <Dialog.Title size="4">{dialog === "delete" ? "Delete" : "Rename"} this conversation</Dialog.Title>
              <Dialog.Description size="2" color="gray" mb="3">
                {dialog === "delete"
                  ? `“${title}” is erased for good, with the sessions that agents made for it. Files that it wrote stay.`
                  : "Search finds conversations by their titles."}
              </Dialog.Description>
              {dialog === "rename" && (
                <TextField.Root name="title" aria-label="Title" defaultValue={title} required pattern=".*\S.*" />
              )}
              <Flex gap="2" mt="4" justify="end">
                <Dialog.Close>
                  <Button type="button" variant="soft" color="gray">
                    Cancel
                  </Button>
                </Dialog.Close>
                {dialog === "delete" ? (
                  <Button color="red" highContrast>
                    Delete
                  </Button>
                ) : (
                  <Button>Save</Button>
                )}
              </Flex>
            </form>
          </Dialog.Content>
        </Dialog.Root>
      )}
    </li>
  );
}
