/** Files that hold secrets. In the syntax of `.gitignore`, matched without regard to case. */
export const SECRET_FILES: readonly string[] = [
  ...[".env*", "*.env", ".dev.vars", "!.env*example*", "!.env*sample*", "!.env*template*", "!.env*.dist"],
  ...["*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx"],
  ...["id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "!id_*.pub"],
  ...[".ssh", ".gnupg", ".aws", ".azure", ".kube", "**/.docker/config.json", "**/.config/gcloud", "**/gh/hosts.yml"],
  ...[".npmrc", ".pypirc", ".netrc", "_netrc", ".pgpass", ".htpasswd", ".git-credentials", "**/.git/config"],
  ...["credentials", "!credentials/", "*credentials.json", "credentials.toml", "client_secret*.json"],
  ...["secrets.json", "secrets.yml", "secrets.yaml", "secrets.toml", "*.tfstate", "*.tfstate.backup"],
  ...[".vault-token", ".s3cfg", ".my.cnf", "kubeconfig", "*.kubeconfig", "**/.git/modules/**/config"],
  ...["**/.codex/auth.json", "**/opencode/auth.json", "**/.pi/agent/auth.json", "oauth_creds.json", ".claude.json"],
  ...["**/.omp/agent/agent.db*", "**/proc/**/environ"],
];
