import type { Activity } from "@turnwise/transcript";
import type { Runtime } from "../../api/runtime.ts";
import { longId } from "../../ids.ts";
import { allPages } from "../../pages.ts";

/** An activity that was still in the background when its turn ended. */
export interface Outlasting {
  turnId: string;
  /** The conversation's, at that time. */
  revision: string;
  activity: Activity;
  step: number;
}

/** After a redaction or a delete, our copy of the activity and its output may hold what was erased. Only its status is added then. */
export async function recordEnd(
  runtime: Runtime,
  conversationId: string,
  { turnId, revision, activity: known, step }: Outlasting,
  changes: Partial<Activity> & Pick<Activity, "status">,
): Promise<void> {
  const { store } = runtime;
  let activity = { ...known, ...changes };
  if ((await store.get(conversationId))?.revision !== revision) {
    const upserts = await allPages((cursor) =>
      store.scan({ types: ["activity.upsert"], conversationId, turnId, cursor }),
    );
    const latest = upserts.find((event) => event.type === "activity.upsert" && event.activity.id === known.id);
    if (latest?.type !== "activity.upsert") return;
    activity = { ...latest.activity, status: changes.status };
  }
  const events = [{ type: "activity.upsert", step, activity } as const];
  await runtime.post(conversationId, { type: "record", id: longId(), turnId, events });
}
