/** Programs that run other programs. */

const SHELLS = new Set(["sh", "bash", "zsh", "dash", "ash", "ksh"]);
const SYSTEM_SHELL = /^(\/(usr\/(local\/)?|opt\/homebrew\/)?bin\/)?(ba|z|da)?sh$/;
const RUNS_ARGUMENTS = new Set(
  "builtin busybox command doas env exec ionice nice nohup npx setsid stdbuf sudo time timeout watch xargs".split(" "),
);
const RUNS_TEXT = new Set(["eval", "watch", "trap"]);
const FIND_ACTIONS = new Set(["-exec", "-execdir", "-ok", "-okdir"]);

export function programName(word: string): string {
  const name = word.slice(Math.max(word.lastIndexOf("/"), word.lastIndexOf("\\")) + 1);
  return name.replace(/\.exe$/i, "");
}

export function isShell(word: string): boolean {
  return SHELLS.has(programName(word));
}

/** The script of a plain `bash -lc script`, the form in which agents run everything. It adds no power to the script. */
export function plainScript([shell = "", flags = "", script, ...rest]: readonly string[]): string | undefined {
  return SYSTEM_SHELL.test(shell) && /^-l?c$/.test(flags) && rest.length === 0 ? script : undefined;
}

/** The positions at which a program's name may stand. A wrapper's options are not known, so this errs towards more. */
export function programPositions(words: readonly string[]): number[] {
  const positions: number[] = [];
  let expectsProgram = true;
  let inFind = false;
  for (const [index, word] of words.entries()) {
    const previous = words[index - 1] ?? "";
    if (inFind && FIND_ACTIONS.has(previous)) expectsProgram = true;
    if (!expectsProgram || (index > 0 && /^(-|\w+=|[\d.]+[smhd]?$)/.test(word))) continue;
    positions.push(index);
    inFind ||= programName(word) === "find";
    const mayBeOptionValue = /^-[^=]+$/.test(previous) && previous !== "--" && !FIND_ACTIONS.has(previous);
    expectsProgram = mayBeOptionValue || RUNS_ARGUMENTS.has(programName(word));
  }
  return positions;
}

/** The arguments that the program would run as shell text. */
export function scriptsIn([program = "", ...rest]: readonly string[]): string[] {
  const name = programName(program);
  if (RUNS_TEXT.has(name)) return [rest.filter((word, index) => index > 1 || !word.startsWith("-")).join(" ")];
  const takesScript = SHELLS.has(name) || name === "su" || name === "env";
  const flag = rest.findIndex((word) => (name === "env" ? word === "-S" : /^-[a-zA-Z]*c[a-zA-Z]*$/.test(word)));
  return takesScript && flag >= 0 ? rest.slice(flag + 1).filter((word) => !word.startsWith("-")) : [];
}
