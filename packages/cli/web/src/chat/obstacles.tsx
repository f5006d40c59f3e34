/** What is shown when a conversation cannot go on as it is. */
import { Button } from "@radix-ui/themes";
import { type ConversationSummary, useClient } from "@turnwise/react";
import type { ReactNode } from "react";
import { useLocation } from "wouter";
import { useAction } from "../actions.ts";
import { chatPath } from "../format.ts";
import { Empty } from "../shell/page.tsx";
import { FolderPicker } from "./folder-picker.tsx";
import { useMessageDraft } from "./message-draft.ts";

/** An unsent message is shown, and can be taken along. */
export function Gone({ id }: { id: string }): ReactNode {
  const [, navigate] = useLocation();
  const draft = useMessageDraft(id);
  const hasDraft = draft.text !== "" || draft.files.length > 0;
  function takeAlong(): void {
    draft.moveTo("new");
    navigate("/");
  }
  return (
    <div className="centre">
      <Empty title="This conversation is gone">It was deleted, or the link is wrong.</Empty>
      {hasDraft && (
        <>
          <p className="bubble">{[draft.text, ...draft.files.map(({ name }) => name)].join("\n").trim()}</p>
          <Button onClick={takeAlong}>Take this message to a new conversation</Button>
        </>
      )}
    </div>
  );
}

/** A conversation's folder never changes, so it goes on as a new version in the other one. */
export function FolderGone({
  conversation: { id, cwd, workdir, model },
}: {
  conversation: ConversationSummary;
}): ReactNode {
  const client = useClient();
  const [, navigate] = useLocation();
  const draft = useMessageDraft(id);
  const move = useAction(async (folder: string, key) => {
    const moved = await client.conversations.addVersion(id, { key, cwd: folder });
    draft.moveTo(moved.id);
    navigate(chatPath(model, moved.id), { replace: true });
  });
  return (
    <div className="banner" role="alert">
      The folder is gone: <code>{workdir ?? cwd}</code> <FolderPicker onChange={move.run} />
    </div>
  );
}
