import type { Orchestrator } from "@turnwise/core";

/** Deletes the version that was made for a turn that was then refused, unless the chat has gone on in it. */
export async function dropRefusedVersion(app: Orchestrator, id: string, turnId: string): Promise<void> {
  const version = app.conversation({ id });
  if ((await version.state()).turns.at(-1)?.id !== turnId) return;
  // Its metadata links it to the chat's other versions, which would be deleted with it.
  await version.update({ metadata: () => ({}) });
  await version.delete();
}
