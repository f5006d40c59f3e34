// Gives one failing test to three agents, and merges the fix that passes it.
// Run it in a project, with the three installed and signed in: node best-of-three.ts "npm test"
import { homedir } from "node:os";
import { join } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { checkpoints } from "@turnwise/files";
import { claudeCode } from "@turnwise/providers/claude-code";
import { codex } from "@turnwise/providers/codex";
import { pi } from "@turnwise/providers/pi";

const command = process.argv[2] ?? "npm test";
const files = checkpoints({ dir: join(homedir(), ".turnwise-examples") });
const app = new Orchestrator({
  providers: [claudeCode(), codex(), pi()],
  files,
  // Each may edit its own copy of the project, and run the test. Anything else that needs approval is denied.
  policy: [
    { effect: "write", match: "**", decision: "allow" },
    { effect: "command", match: command, decision: "allow" },
  ],
});

try {
  const attempts = await app.conversation().compare(`\`${command}\` fails. Fix the code, not the test.`, {
    models: ["claude-code", "codex", "pi"],
    check: { command },
  });
  for (const { model, result, changes } of attempts) {
    const verdict =
      result.status === "failed" ? result.error.message : result.check?.exitCode === 0 ? "passed" : "failed";
    console.log(`${model}: ${verdict} (${changes.map(({ path }) => path).join(", ")})`);
  }
  const winner = attempts.find(({ result }) => result.check?.exitCode === 0);
  const outcome = await winner?.conversation.merge();
  if (outcome?.merged) {
    console.log(`Merged the fix of ${winner?.model}.`);
    for (const { conversation } of attempts) await files.prune({ conversationId: conversation.id, force: true });
  } else {
    console.error(outcome ? `Conflicts: ${outcome.conflicts.join(", ")}` : "No fix passed.");
    process.exitCode = 1;
  }
} finally {
  await app.close();
}
