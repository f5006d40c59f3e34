import { fakeModel } from "@turnwise/testing";
import type { Provider } from "@turnwise/transcript/provider";
import { TOUR_ID } from "./references.ts";

export const TOUR_PROMPT = "Show me around.";
export const TOUR_LABEL =
  "Offline tour: the model's replies are scripted. The tools, the approval and the store are real.";

const PAGE = `<!doctype html>
<title>Turnwise tour</title>
<body style="font: 18px/1.5 system-ui; margin: 3rem">
<h1>You approved this file</h1>
<p>A scripted model asked to write it, and the gate held the call until you said yes.</p>
`;

/** A scripted model that lists the working folder and asks to write `tour.html` there. Give it a scratch folder. */
export function tourModel(): Provider {
  const say = (text: string): { text: string[]; delayMs: number } => ({ text: text.split(/(?<= )/), delayMs: 15 });
  return fakeModel(
    ({ results: [result] }) => {
      if (!result) {
        return {
          ...say(
            "This is the offline tour, so my replies are scripted. First I look around: reading needs no approval.",
          ),
          calls: [{ name: "fs_list", input: { path: "." } }],
        };
      }
      if (result.name === "fs_list") {
        return {
          ...say("Now I would like to write a file. That waits for you."),
          calls: [{ name: "fs_write", input: { path: "tour.html", content: PAGE } }],
        };
      }
      const outcome = result.isError
        ? "The write was not approved, so nothing was written."
        : "You approved it, and tour.html is written.";
      return say(
        `${outcome} Each step was stored before you saw it. Connect a real model or agent, and the same gate holds for it.`,
      );
    },
    { id: TOUR_ID },
  );
}
