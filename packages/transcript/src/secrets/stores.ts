/** Where, under the home folder, programs keep their sign-ins. For a sandbox, which cannot search all of it. */
export const CREDENTIAL_STORES: readonly string[] = [
  ...[".docker", ".config/gcloud", ".config/gh", ".config/git/credentials", ".cargo/credentials.toml"],
  ...[".claude", ".codex", ".gemini", ".pi/agent", ".omp/agent", ".local/share/opencode"],
  ...[".config/opencode", ".local/share/keyrings", ".password-store", "Library/Keychains"],
  ...[".qwen", ".copilot", ".factory", ".cline", ".local/share/kilo", ".config/kilo"],
];
