// Installs the real programs, then runs the tests that need them.
import { run, runRealTests } from "./offline.mjs";

const isInstalled = await run([process.execPath, "scripts/install-programs.mjs"]);
process.exit(isInstalled && (await runRealTests(process.argv.slice(2))) ? 0 : 1);
