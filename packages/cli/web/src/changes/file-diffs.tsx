import { useResource } from "@turnwise/react";
import type { FileChange } from "@turnwise/transcript/files";
import { FileMinus, FilePen, FilePlus } from "lucide-react";
import { memo, type ReactNode } from "react";
import { revealed } from "../format.ts";
import { Disclosure } from "../shell/controls.tsx";
import { Loaded } from "../shell/problem.tsx";
import { DiffSize, Diffs } from "../transcript/diff.tsx";

const ICONS = { added: FilePlus, modified: FilePen, deleted: FileMinus };
/** Past either, the files start folded. */
const OPEN_FILES = 8;
const OPEN_CHARACTERS = 30_000;

interface FileDiffsProps {
  conversationId: string;
  turnId?: string;
  activityId?: string;
  /** They are loaded again when this changes. */
  version: number;
}

/** What an action, a turn or a whole conversation did to each file. */
export const FileDiffs = memo(function FileDiffs({ conversationId, version, ...query }: FileDiffsProps): ReactNode {
  const changes = useResource(JSON.stringify([conversationId, query, version]), (client) =>
    client.files.changes(conversationId, query),
  );
  return (
    <Loaded resource={changes} name="The changes" waiting={<p className="hint">Looking…</p>}>
      {(files) => {
        if (files.length === 0) return <p className="hint">No file is changed.</p>;
        const size = files.reduce((sum, { patch = "" }) => sum + patch.length, 0);
        const isShort = files.length <= OPEN_FILES && size <= OPEN_CHARACTERS;
        return files.map((file) => <FileDiff key={file.path} file={file} suggestOpen={isShort} />);
      }}
    </Loaded>
  );
});

function FileDiff({ file: { path, kind, patch }, suggestOpen }: { file: FileChange; suggestOpen: boolean }): ReactNode {
  const Icon = ICONS[kind];
  const diffs = patch ? [{ path, patch }] : undefined;
  const summary = (
    <>
      <Icon role="img" aria-label={kind} />
      <code title={path}>{revealed(path)}</code>
      {diffs && <DiffSize diffs={diffs} />}
    </>
  );
  return (
    <Disclosure className="step file-diff" summary={summary} suggestOpen={suggestOpen}>
      {diffs ? (
        <Diffs diffs={diffs} />
      ) : (
        <p className="hint">Not shown: it is empty, binary, very large or protected.</p>
      )}
    </Disclosure>
  );
}
