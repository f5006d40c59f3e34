import { createContext, Script } from "node:vm";

/**
 * Makes a function that runs synchronous work and gives `undefined` if it takes too long. A timer cannot interrupt a
 * regular expression or a parser, but a script's timeout can.
 */
export function timeLimited(limitMs: number): <Result>(work: () => Result) => Result | undefined {
  const script = new Script("work()");
  const context = createContext();
  return (work) => {
    context.work = work;
    try {
      return script.runInContext(context, { timeout: limitMs });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return undefined;
      throw error;
    }
  };
}
