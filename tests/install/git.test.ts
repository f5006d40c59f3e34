import { scriptedServer } from "@turnwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { asImport, emptyProject, mainJob, root, script } from "./support.ts";

const project = emptyProject();

// npm clones the last commit, so changes that are not committed are not tested here.
test("an install from a git URL gives the subpaths and the command", async () => {
  const server = await scriptedServer(script);
  onTestFinished(() => server.close());
  await project.install(`git+file://${root}`, "zod@4");
  project.write("job.js", mainJob(asImport, "turnwise"));
  expect(await project.run("node", "job.js", server.baseURL)).toEqual({ stdout: "Refunded 5\n", stderr: "" });
  const { stdout } = await project.run(
    "node_modules/.bin/turnwise",
    "run",
    "--base-url",
    server.baseURL,
    "--model",
    "m1",
    "Hi",
  );
  expect(stdout).toBe("Hello\n");
}, 900_000);
