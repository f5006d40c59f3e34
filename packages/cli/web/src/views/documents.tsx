import { Button, Progress } from "@radix-ui/themes";
import { useClient } from "@turnwise/react";
import type { ReactNode } from "react";
import type { IndexedFolder } from "../../../src/workspace/api.ts";
import { useAction } from "../actions.ts";
import { counted } from "../format.ts";
import { forUser } from "../plain-words.ts";
import { withCode } from "../shell/controls.tsx";
import { useWorkspace } from "../workspace.tsx";
import { Line } from "./providers.tsx";

/** The rows of Settings for the folders that answers may quote. */
export function Documents({ folders }: { folders: IndexedFolder[] }): ReactNode {
  const client = useClient();
  const { tell } = useWorkspace();
  const index = useAction(async () => {
    await client.request("/api/workspace/index", { method: "POST" });
    tell({ text: "Looking for changed documents.", tone: "done" });
  });
  return (
    <>
      {folders.map(({ path, isBusy, done, total, documents, problems }) => (
        <li key={path}>
          <Line name={path}>
            {!isBusy ? counted(documents, "document") : total > 0 ? `Indexing: ${done} of ${total} files` : "Waiting…"}
          </Line>
          {isBusy && total > 0 && <Progress mt="2" value={done} max={total} aria-label={`Indexing ${path}`} />}
          {problems.map((problem) => (
            <p key={problem} className="hint">
              {withCode(forUser(problem))}
            </p>
          ))}
        </li>
      ))}
      <li>
        <Button size="1" variant="soft" loading={index.busy} onClick={() => index.run()}>
          Index again
        </Button>
      </li>
    </>
  );
}
