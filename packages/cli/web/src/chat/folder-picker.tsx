import { Button, Flex, Popover, TextField } from "@radix-ui/themes";
import { useClient, useConversations, useResource } from "@turnwise/react";
import { ChevronDown, Folder } from "lucide-react";
import { type ReactNode, useId, useState } from "react";
import type { FolderInfo } from "../../../src/workspace/api.ts";
import { useAction } from "../actions.ts";
import { baseName } from "../format.ts";
import { keepMovedFocus } from "../shell/controls.tsx";
import { Problem } from "../shell/problem.tsx";
import { useWorkspace } from "../workspace.tsx";

/** With no `folder`, it asks for one. */
export function FolderPicker({ folder, onChange }: { folder?: string; onChange(folder: string): void }): ReactNode {
  const [open, setOpen] = useState(false);
  return (
    <Popover.Root open={open} onOpenChange={setOpen}>
      <Popover.Trigger>
        <Button
          variant="ghost"
          color="gray"
          className="quiet picker"
          aria-label={folder && `Project folder: ${baseName(folder)}`}
          title={folder}
        >
          <Folder /> <span>{folder ? baseName(folder) : "Choose another folder"}</span> <ChevronDown />
        </Button>
      </Popover.Trigger>
      <Popover.Content
        onCloseAutoFocus={keepMovedFocus}
        size="1"
        width="420px"
        maxWidth="92vw"
        className="folders"
        collisionPadding={8}
        aria-label="Project folder"
      >
        <Folders
          onChoose={(path) => {
            onChange(path);
            setOpen(false);
          }}
        />
      </Popover.Content>
    </Popover.Root>
  );
}

function Folders({ onChoose }: { onChoose(folder: string): void }): ReactNode {
  const client = useClient();
  const { info } = useWorkspace();
  const [typed, setTyped] = useState("");
  const listId = useId();
  const describe = (path: string): Promise<FolderInfo> => client.request("/api/workspace/folder", { query: { path } });
  const parent = typed.replace(/[^\\/]*$/, "");
  const suggestions = useResource(parent, () => describe(parent)).data?.children ?? [];
  const recent =
    useConversations().data?.items.flatMap(({ cwd }) => (cwd && cwd !== info.tour.folder ? cwd : [])) ?? [];
  const known = [...new Set([...info.projects.map(({ path }) => path), ...recent])];
  const choose = useAction(async (path: string) => onChoose((await describe(path)).path), { inline: true });
  return (
    <>
      <Flex asChild gap="2" mb="2">
        <form action={() => choose.run(typed)}>
          <TextField.Root
            className="grow"
            aria-label="Path of a folder"
            placeholder="Type the path of a folder"
            list={listId}
            required
            value={typed}
            onChange={({ target }) => setTyped(target.value)}
          />
          <datalist id={listId}>
            {suggestions.map((path) => (
              <option key={path} value={parent + baseName(path)} />
            ))}
          </datalist>
          <Button>Use</Button>
        </form>
      </Flex>
      <Problem {...choose} />
      {known.map((path) => (
        <button type="button" className="item folder" key={path} onClick={() => choose.run(path)}>
          <Folder /> <span>{info.projects.findLast((each) => each.path === path)?.name ?? baseName(path)}</span>
          <small>{path}</small>
        </button>
      ))}
    </>
  );
}
