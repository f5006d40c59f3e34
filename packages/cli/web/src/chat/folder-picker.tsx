import { Button, Flex, Popover, TextField } from "@radix-ui/themes";
import { useClient, useConversations, useResource } from "@turnwise/react";
import { messageOf } from "@turnwise/transcript";
import { ChevronDown, Folder } from "lucide-react";
import { type ReactNode, useId, useState } from "react";
import type { FolderInfo } from "../../../src/workspace/api.ts";
import { baseName } from "../format.ts";
import { useWorkspace } from "../workspace.tsx";

export function FolderPicker({ folder, onChange }: { folder: string; onChange(folder: string): void }): ReactNode {
  const [open, setOpen] = useState(false);
  return (
    <Popover.Root open={open} onOpenChange={setOpen}>
      <Popover.Trigger>
        <Button
          variant="ghost"
          color="gray"
          className="quiet picker"
          aria-label={`Project folder: ${baseName(folder)}`}
          title={folder}
        >
          <Folder /> <span>{baseName(folder)}</span> <ChevronDown />
        </Button>
      </Popover.Trigger>
      <Popover.Content size="1" width="420px" maxWidth="92vw" aria-label="Project folder">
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
  const [problem, setProblem] = useState<string>();
  const listId = useId();
  const describe = (path: string): Promise<FolderInfo> => client.request("/api/workspace/folder", { query: { path } });
  const parent = typed.replace(/[^\\/]*$/, "");
  const suggestions = useResource(parent, () => describe(parent)).data?.children ?? [];
  const recent =
    useConversations().data?.items.flatMap(({ cwd }) => (cwd && cwd !== info.tour.folder ? cwd : [])) ?? [];
  const known = [...new Set([...info.projects.map(({ path }) => path), ...recent])];
  const choose = (path: string): Promise<void> =>
    describe(path).then(
      (found) => onChoose(found.path),
      (error) => setProblem(messageOf(error)),
    );
  return (
    <>
      <Flex asChild gap="2" mb="2">
        <form action={() => choose(typed)}>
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
      {problem && (
        <p className="hint failure" role="alert">
          {problem}
        </p>
      )}
      {known.map((path) => (
        <button type="button" className="item" key={path} onClick={() => choose(path)}>
          <Folder /> <span>{info.projects.findLast((each) => each.path === path)?.name ?? baseName(path)}</span>
          <small>{path}</small>
        </button>
      ))}
    </>
  );
}
