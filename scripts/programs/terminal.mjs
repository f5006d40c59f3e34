// Installs what the file and terminal tools can make use of: ripgrep, PowerShell, and on Linux the sandbox's helpers.
import { installFromConda } from "./support/conda.mjs";

installFromConda({ name: "ripgrep", spec: "ripgrep", program: "rg" });
installFromConda({ name: "powershell", spec: "powershell", program: "pwsh" });
if (process.platform === "linux") {
  installFromConda({ name: "bubblewrap", spec: "bubblewrap", program: "bwrap" });
  installFromConda({ name: "socat", spec: "socat", program: "socat" });
}
