import type { PermissionOption } from "@agentclientprotocol/sdk";
import type { Answer, OpenRequest } from "@turnwise/transcript";

/** Puts a choice to the editor's user, and resolves to the id of the option chosen, if any. */
export type Choose = (options: PermissionOption[], title?: string) => Promise<string | undefined>;

const allowOptions: PermissionOption[] = [
  { optionId: "allow", name: "Allow once", kind: "allow_once" },
  { optionId: "always", name: "Always allow in this conversation", kind: "allow_always" },
];

/** A permission request is the one prompt that every editor has, so a question is put as one, and takes no free text. */
export async function ask(request: OpenRequest, choose: Choose): Promise<Answer> {
  if (request.kind === "approval") {
    const patterns = new Map(request.suggestions?.map((match, index) => [`always-${index}`, match]));
    const chosen = await choose([
      ...allowOptions,
      ...[...patterns].map(
        ([optionId, match]): PermissionOption => ({ optionId, name: `Always allow ${match}`, kind: "allow_always" }),
      ),
      { optionId: "deny", name: "Deny", kind: "reject_once" },
    ]);
    const match = patterns.get(chosen ?? "");
    if (match !== undefined) return { decision: "allow", remember: { match } };
    if (chosen === "always") return { decision: "allow", remember: true };
    return { decision: chosen === "allow" ? "allow" : "deny" };
  }
  if (request.kind === "result") return { decision: "deny", reason: "This tool runs in a page, and none is open." };
  const answers: string[][] = [];
  for (const { text, options = [] } of request.questions) {
    const offered = options.map(
      ({ label }, index): PermissionOption => ({ optionId: String(index), name: label, kind: "allow_once" }),
    );
    const chosen = await choose([...offered, { optionId: "skip", name: "Skip", kind: "reject_once" }], text);
    const label = options[Number(chosen)]?.label;
    if (label === undefined) return { decision: "deny" };
    answers.push([label]);
  }
  return { decision: "allow", answers };
}
