// Installs Chroma's server from its makers' Python package. The server is one native module, and needs none of the
// package's dependencies. Their npm package has it too, but only for glibc 2.38 and later.
import { spawnSync } from "node:child_process";
import { join } from "node:path";

const folder = join(import.meta.dirname, "..", "..", ".toolchain", "chroma");
const python = join(folder, "bin", "python");
const succeeds = (command, args, stdio = "inherit") => spawnSync(command, args, { stdio }).status === 0;

if (!succeeds(python, ["-c", "import chromadb_rust_bindings"], "ignore")) {
  console.error("Installing Chroma into .toolchain/chroma…");
  const install = ["-m", "pip", "install", "--quiet", "--no-deps", "--only-binary=:all:", "chromadb==1.5.9"];
  if (!succeeds("python3", ["-m", "venv", folder]) || !succeeds(python, install)) {
    console.error("Could not install Chroma. It needs python3, 3.9 or later, with the venv module.");
    process.exit(1);
  }
}
