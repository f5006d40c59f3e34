/** Programs that run other programs. */

const SHELLS = new Set(["sh", "bash", "zsh", "dash", "ash", "ksh", "mksh", "fish", "csh", "tcsh"]);
const SYSTEM_SHELL = /^(\/(usr\/(local\/)?|opt\/homebrew\/)?bin\/)?(ba|z|da)?sh$/;
const RUNS_ARGUMENTS = new Set([
  ..."builtin busybox command doas env exec ionice nice nohup setsid stdbuf sudo time timeout watch xargs".split(" "),
  ..."corepack cross-env dotenv".split(" "),
  ..."bunx caffeinate chrt ltrace nsenter npx parallel pkexec pnpx runuser strace unbuffer unshare uvx".split(" "),
]);
/** These take one word of their own first, as in `flock file rm` and `uv run rm`. Without a list, any word. */
const RUNS_LATER_ARGUMENTS = new Map<string, string[] | undefined>([
  ...["flock", "chroot", "taskset"].map((name) => [name, undefined] as [string, undefined]),
  ...["npm", "pnpm", "yarn", "bun", "bundle"].map((name): [string, string[]] => [name, ["exec", "dlx", "x"]]),
  ...["uv", "poetry", "pipenv", "pipx", "conda", "pdm"].map((name): [string, string[]] => [name, ["run"]]),
  ...["mise", "asdf", "pyenv", "rbenv"].map((name): [string, string[]] => [name, ["exec", "x"]]),
  ["git", ["foreach"]],
]);
const TAKES_SCRIPT = new Set([...SHELLS, "su", "runuser", "flock", "script", "npx"]);
const RUNS_TEXT = new Set(["eval", "watch", "trap"]);
const FIND_ACTIONS = new Set(["-exec", "-execdir", "-ok", "-okdir"]);

/** In lower case, since `RM` finds `rm` on macOS and Windows. */
export function programName(word: string): string {
  const name = word.slice(Math.max(word.lastIndexOf("/"), word.lastIndexOf("\\")) + 1);
  return name.toLowerCase().replace(/\.exe$/, "");
}

export function isShell(word: string): boolean {
  return SHELLS.has(programName(word));
}

export function runsOtherPrograms(word: string): boolean {
  const name = programName(word);
  return TAKES_SCRIPT.has(name) || RUNS_ARGUMENTS.has(name) || RUNS_TEXT.has(name) || name === "find";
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
  let awaitsOwnWord: string | undefined;
  for (const [index, word] of words.entries()) {
    const previous = words[index - 1] ?? "";
    if (inFind && FIND_ACTIONS.has(previous)) expectsProgram = true;
    if (awaitsOwnWord && !word.startsWith("-") && (RUNS_LATER_ARGUMENTS.get(awaitsOwnWord)?.includes(word) ?? true)) {
      positions.push(index);
      // After an option, this word may be the option's value, and the wrapper's own word may be still to come.
      if (!previous.startsWith("-")) awaitsOwnWord = undefined;
      expectsProgram = true;
      continue;
    }
    if (!expectsProgram || (index > 0 && /^(-|\w+=|[\d.]+[smhd]?$)/.test(word))) continue;
    positions.push(index);
    inFind ||= programName(word) === "find";
    if (RUNS_LATER_ARGUMENTS.has(programName(word))) awaitsOwnWord = programName(word);
    const mayBeOptionValue = /^-[^=]+$/.test(previous) && previous !== "--" && !FIND_ACTIONS.has(previous);
    expectsProgram = mayBeOptionValue || RUNS_ARGUMENTS.has(programName(word));
  }
  return positions;
}

/** The arguments that the program would run as shell text. */
export function scriptsIn([program = "", ...rest]: readonly string[]): string[] {
  const name = programName(program);
  if (RUNS_TEXT.has(name)) return [rest.filter((word, index) => index > 1 || !word.startsWith("-")).join(" ")];
  if (name === "env") {
    const split = /^(-[a-zA-Z]*?S|--split-string=?)/;
    const flag = rest.findIndex((word) => split.test(word));
    return flag < 0 ? [] : [`env ${rest.slice(flag).join(" ").replace(split, "")}`];
  }
  const flag = rest.findIndex((word) => /^(-[a-zA-Z]*c[a-zA-Z]*|--command)$/.test(word));
  return TAKES_SCRIPT.has(name) && flag >= 0 ? rest.slice(flag + 1).filter((word) => !word.startsWith("-")) : [];
}
