import { Button, Dialog, Flex, Spinner, TextField } from "@radix-ui/themes";
import { useClient, useConversation, useResource } from "@turnwise/react";
import { Check, GitBranch, GitMerge } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { FileStep } from "../../../src/workspace/api.ts";
import { useAction } from "../actions.ts";
import { useDraft } from "../drafts.ts";
import { counted } from "../format.ts";
import { Problem } from "../shell/problem.tsx";
import { useWorkspace } from "../workspace.tsx";

const CONFLICTS_NAMED = 5;

export function describeConflicts(conflicts: string[]): string {
  const more = conflicts.length > CONFLICTS_NAMED ? ` and ${conflicts.length - CONFLICTS_NAMED} more` : "";
  return `No file was touched, because other edits are in the way in ${conflicts.slice(0, CONFLICTS_NAMED).join(", ")}${more}.`;
}

interface MergeProps {
  conversationId: string;
  disabled: boolean;
  /** For work that failed, which should not look like the one to keep. */
  isQuiet?: boolean;
}

/** Brings the changes of a conversation that works in a copy to its project. A second merge repeats nothing. */
export function Merge({ conversationId, disabled, isQuiet }: MergeProps): ReactNode {
  const client = useClient();
  const { tell } = useWorkspace();
  const { cursor } = useConversation(conversationId).state;
  // A running turn moves the cursor with each delta.
  const steps = useResource(`${conversationId} ${disabled || cursor}`, () =>
    client.request<FileStep[]>("/api/workspace/file-steps", { query: { conversationId } }),
  );
  const isMerged = !disabled && !steps.loading && !steps.error && endsInMerge(steps.data ?? []);
  const merge = useAction(async () => {
    const { merged, paths, conflicts } = await client.files.merge(conversationId);
    if (!merged) return tell({ text: describeConflicts(conflicts), tone: "warning" });
    const text = paths.length > 0 ? `Merged ${counted(paths.length, "file")}.` : "The project already has all of it.";
    tell({ text, tone: "done" });
  });
  return (
    <div className="merge">
      <ToBranch conversationId={conversationId} disabled={disabled} />
      {/* Radix's `loading` would disable the button, and the keyboard would lose its place. */}
      <Button
        size="1"
        variant={isMerged || isQuiet ? "soft" : "solid"}
        color={isMerged ? "green" : undefined}
        highContrast={isMerged}
        disabled={disabled}
        onClick={() => merge.run()}
      >
        <Spinner size="1" loading={merge.busy}>
          {isMerged ? <Check /> : <GitMerge />}
        </Spinner>
        {isMerged ? "Merged" : "Merge"}
      </Button>
    </div>
  );
}

/** A commit to a branch changes neither the copy nor the project's files, so it does not count either way. */
function endsInMerge(steps: FileStep[]): boolean {
  return steps.findLast((step) => step.type !== "files.merged" || step.branch === undefined)?.type === "files.merged";
}

function ToBranch({ conversationId, disabled }: Pick<MergeProps, "conversationId" | "disabled">): ReactNode {
  const client = useClient();
  const { tell } = useWorkspace();
  const [isOpen, setOpen] = useState(false);
  const [{ branch = "", message = "" } = {}, setTyped] = useDraft<{ branch?: string; message?: string }>(
    `${conversationId}/branch`,
  );
  const commit = useAction(
    async () => {
      const name = branch.trim();
      const options = { branch: name, message: message.trim() || undefined };
      const { merged, paths, conflicts } = await client.files.merge(conversationId, options);
      if (!merged) throw new Error(`${describeConflicts(conflicts)} Name a new branch.`);
      // The next commit is likely to go to the same branch.
      setTyped({ branch });
      setOpen(false);
      const text =
        paths.length > 0 ? `Committed ${counted(paths.length, "file")} to ${name}.` : `${name} already has all of it.`;
      tell({ text, tone: "done" });
    },
    { inline: true },
  );
  return (
    <Dialog.Root open={isOpen} onOpenChange={setOpen}>
      <Dialog.Trigger>
        <Button size="1" variant="soft" color="gray" highContrast disabled={disabled}>
          <GitBranch /> To a branch
        </Button>
      </Dialog.Trigger>
      <Dialog.Content maxWidth="420px">
        <form action={() => commit.run()} className="fields">
          <div>
            <Dialog.Title size="4">Merge to a branch</Dialog.Title>
            <Dialog.Description size="2" color="gray">
              The changes become one commit on a new or existing git branch. Your files stay as they are.
            </Dialog.Description>
          </div>
          <TextField.Root
            aria-label="Branch"
            placeholder="Branch"
            autoCapitalize="none"
            required
            pattern=".*\S.*"
            value={branch}
            onChange={({ target }) => setTyped({ branch: target.value, message })}
          />
          <TextField.Root
            aria-label="Commit message"
            placeholder="Commit message (optional)"
            value={message}
            onChange={({ target }) => setTyped({ branch, message: target.value })}
          />
          <Problem {...commit} />
          <Flex gap="2" justify="end">
            <Dialog.Close>
              <Button type="button" variant="soft" color="gray" highContrast>
                Cancel
              </Button>
            </Dialog.Close>
            <Button loading={commit.busy}>Commit</Button>
          </Flex>
        </form>
      </Dialog.Content>
    </Dialog.Root>
  );
}
