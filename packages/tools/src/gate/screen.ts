import type { Intent } from "@turnwise/transcript/plugin";

type Screen = (text: string) => Promise<string>;

/** A title that is the command or path itself is the model's own text, and an approver has to see it whole. */
export async function screenIntent(intent: Intent, screen: Screen): Promise<Intent> {
  const { title, actions, diffs } = intent;
  return {
    ...intent,
    ...(title && !actions.some(({ target }) => target === title) && { title: await screen(title) }),
    ...(diffs && { diffs: await screenDiffs(diffs, screen) }),
  };
}

export async function screenDiffs(diffs: Intent["diffs"], screen: Screen): Promise<Intent["diffs"]> {
  return diffs && Promise.all(diffs.map(async (diff) => ({ ...diff, patch: await screen(diff.patch) })));
}
