import { TurnwiseError } from "./errors.ts";

const PATIENCE_MS = 20_000;

/** For a list of providers, which one silent provider must not hold up: its answer, or `timeout` after 20 seconds. */
export function answerInTime<Answer>(
  provider: { id: string; name?: string },
  answer: Promise<Answer>,
): Promise<Answer> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const late = new Promise<never>((_, reject) => {
    const problem = `${provider.name ?? provider.id} did not answer in ${PATIENCE_MS / 1000} s.`;
    const remedy = "Check that it runs, and ask again.";
    timer = setTimeout(() => reject(new TurnwiseError({ code: "timeout", problem, remedy })), PATIENCE_MS);
  });
  return Promise.race([answer, late]).finally(() => clearTimeout(timer));
}
