// Two gateways and two workers. Needs DATABASE_URL, TEMPORAL_ADDRESS, MODEL_URL and TOKEN: see docs/cluster.md.
import { fork } from "node:child_process";

const children = ["gateway", "gateway", "worker", "worker"].map((role) => fork(new URL(`${role}.ts`, import.meta.url)));

process.once("SIGTERM", () => {
  for (const child of children) child.kill("SIGTERM");
});
