// Claude Code finds out, Codex acts on it. Run it in a project, with both installed and signed in.
import { Orchestrator } from "@turnwise/core";
import { claudeCode } from "@turnwise/providers/claude-code";
import { codex } from "@turnwise/providers/codex";

const app = new Orchestrator({
  providers: [claudeCode(), codex()],
  // One policy for both. Anything else that needs approval is denied.
  policy: [{ effect: "command", match: "git status*", decision: "allow" }],
});
const chat = app.conversation();

try {
  console.log(await chat.send("Run git status. What has changed?", { model: "claude-code" }).text());
  // Codex gets the command and its output as a real call and result, and need not run it again.
  console.log(await chat.send("Draft a commit message for that.", { model: "codex" }).text());
} finally {
  await app.close();
}
