import { Button } from "@radix-ui/themes";
import { useClient } from "@turnwise/react";
import { GitMerge } from "lucide-react";
import type { ReactNode } from "react";
import { useAction } from "../actions.ts";
import { counted } from "../format.ts";
import { useWorkspace } from "../workspace.tsx";

const CONFLICTS_NAMED = 5;

export function describeConflicts(conflicts: string[]): string {
  const more = conflicts.length > CONFLICTS_NAMED ? ` and ${conflicts.length - CONFLICTS_NAMED} more` : "";
  return `No file was touched, because other edits are in the way in ${conflicts.slice(0, CONFLICTS_NAMED).join(", ")}${more}.`;
}

/** Applies the changes of a conversation that works in a copy to its project. A second merge repeats nothing. */
export function Merge({ conversationId, disabled }: { conversationId: string; disabled: boolean }): ReactNode {
  const client = useClient();
  const { tell } = useWorkspace();
  const merge = useAction(async () => {
    const { merged, paths, conflicts } = await client.files.merge(conversationId);
    if (!merged) return tell({ text: describeConflicts(conflicts), tone: "warning" });
    const text = paths.length > 0 ? `Merged ${counted(paths.length, "file")}.` : "The project already has all of it.";
    tell({ text, tone: "done" });
  });
  return (
    <Button size="1" disabled={disabled} loading={merge.busy} onClick={() => merge.run()}>
      <GitMerge /> Merge
    </Button>
  );
}
