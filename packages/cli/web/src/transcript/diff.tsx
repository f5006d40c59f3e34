import { DiffView } from "@turnwise/react/components";
import type { Diff } from "@turnwise/transcript";
import type { ReactNode } from "react";
import { revealed, within } from "../format.ts";

/** A patch from its first hunk: the caption already names the file. */
function hunksOf(patch: string): string {
  return patch.slice(Math.max(0, patch.search(/^@@/m)));
}

export function Diffs({ diffs = [], cwd }: { diffs?: Diff[]; cwd?: string }): ReactNode {
  return diffs.map(({ path, patch }) => (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <div className="diff" key={path + patch} tabIndex={0}>
      <DiffView diff={{ path: revealed(within(cwd, path)), patch: revealed(hunksOf(patch)) }} />
    </div>
  ));
}

export function DiffSize({ diffs }: { diffs: Diff[] }): ReactNode {
  const hunks = diffs.map(({ patch }) => hunksOf(patch)).join("\n");
  const [added, removed] = [/^\+/gm, /^-/gm].map((mark) => hunks.match(mark)?.length ?? 0);
  return (
    <span className="diff-size">
      <ins>+{added}</ins> <del>−{removed}</del>
    </span>
  );
}
