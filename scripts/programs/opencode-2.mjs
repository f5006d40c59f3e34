// Installs OpenCode 2 as .toolchain/opencode-2/bin/opencode, apart from version 1, whose command has the same name.
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { installFromNpm } from "./support/npm.mjs";

// The main package only picks this one, in an install script.
const from = `@opencode/cli-${process.platform}-${process.arch}`;
const bin = join(installFromNpm({ name: "opencode-2", dependencies: { [from]: "2.2.5" } }), "bin");
mkdirSync(bin, { recursive: true });
const link = join(bin, "opencode");
if (!existsSync(link)) symlinkSync(join("..", "node_modules", from, "bin", "opencode"), link);
