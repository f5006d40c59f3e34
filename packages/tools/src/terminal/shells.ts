import { dirname, join } from "node:path";
import { type Environment, findProgram } from "@turnwise/process";

export interface Shell {
  tool: string;
  /** How the tool's description names it. */
  label: string;
  /** The program and its arguments. */
  commandLine(script: string): [string, ...string[]];
  /**
   * Set where the policy cannot vouch for a script, because it reads commands as a POSIX shell on this machine
   * would. The script is then also judged as an argument of this program, which needs an allow of its own.
   */
  judgedAs?: string;
}

export function findShells(env: Environment): Shell[] {
  const posix = findPosixShell(env);
  const powershell = findProgram("pwsh", env) ?? findProgram("powershell", env);
  const wsl = process.platform === "win32" ? findProgram("wsl", env) : undefined;
  const shells: Shell[] = [];
  if (posix) {
    const label = /bash(\.exe)?$/.test(posix) ? "bash" : "sh";
    shells.push({ tool: "terminal_run", label, commandLine: (script) => [posix, "-c", script] });
  } else if (powershell) {
    shells.push(powershellAs("terminal_run", powershell));
  }
  if (powershell) shells.push(powershellAs("terminal_powershell", powershell));
  if (wsl) {
    const commandLine: Shell["commandLine"] = (script) => [wsl, "--exec", "bash", "-c", script];
    shells.push({ tool: "terminal_wsl", label: "bash under WSL", commandLine, judgedAs: "wsl" });
  }
  return shells;
}

function findPosixShell(env: Environment): string | undefined {
  if (process.platform !== "win32") return findProgram("bash", env) ?? "/bin/sh";
  // The `bash` on Windows's PATH is WSL's. The one that runs on Windows itself comes with Git.
  const git = findProgram("git", env);
  return git && findProgram("bash", { PATH: join(dirname(git), "..", "bin") });
}

const POWERSHELL_FLAGS = ["-NoLogo", "-NoProfile", "-NonInteractive", "-Command"];
const BEFORE = "$ProgressPreference = 'SilentlyContinue'; [Console]::OutputEncoding = [Text.UTF8Encoding]::new()";
/** By itself PowerShell turns every failure into 1. `exit` would drop a table that it has not yet printed. */
const AFTER = "if (-not $?) { $Host.SetShouldExit($(if ($LASTEXITCODE) { $LASTEXITCODE } else { 1 })) }";

function powershellAs(tool: string, program: string): Shell {
  return {
    tool,
    label: "PowerShell",
    judgedAs: "pwsh",
    commandLine: (script) => [program, ...POWERSHELL_FLAGS, [BEFORE, script, AFTER].join("\n")],
  };
}
