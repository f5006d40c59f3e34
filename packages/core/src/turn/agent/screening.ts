/** Plugins also screen the results that an agent reports, since these can differ from what its model was given. */
import { type Activity, messageOf } from "@turnwise/transcript";
import type { TurnInfo } from "@turnwise/transcript/plugin";
import { screenResult, screenText } from "../hooks.ts";
import type { Services } from "../services.ts";

export type Reported = Pick<Activity, "output" | "attachments" | "diffs" | "withheld">;

/** The result as plugins rewrote it. If one refuses it, `onRefusal` is called and the output says that it was withheld. */
export async function screenReported(
  services: Services,
  info: TurnInfo,
  { output, attachments, diffs = [] }: Reported,
  onRefusal?: (error: unknown) => void,
): Promise<Reported> {
  try {
    const screened: Reported =
      output === undefined && !attachments ? {} : await screenResult(services, { output, attachments }, info);
    for (const { path, patch } of diffs)
      screened.diffs = [
        ...(screened.diffs ?? []),
        { path, patch: await screenText(services, patch, "tool-result", info) },
      ];
    return screened;
  } catch (error) {
    onRefusal?.(error);
    return {
      output: `This result was withheld. ${messageOf(error)}`,
      attachments: undefined,
      diffs: undefined,
      withheld: true,
    };
  }
}
