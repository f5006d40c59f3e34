import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { scriptedServer } from "@turnwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { docx, paragraph, pdf } from "../knowledge/samples.ts";
import { folder } from "../knowledge/support.ts";
import { embeddingModel } from "./support/transformers.ts";

const root = join(import.meta.dirname, "..", "..");

test("the example cites documents found by meaning, recalls a fact after a restart, and keeps both from another owner", async () => {
  // The model can only repeat what it was given: the first quote of each block.
  const server = await scriptedServer(({ prompt }) => {
    if (prompt.startsWith('{"message"')) {
      const facts = prompt.includes("I am vegetarian") ? [{ text: "The user is vegetarian.", replaces: [] }] : [];
      return JSON.stringify({ facts });
    }
    const quotes = [...prompt.matchAll(/^<\w+>\n(.*)$/gm)].map(([, line]) => JSON.parse(line));
    return quotes.map(({ id, text }) => `${text} [${id}]`).join("\n") || "I do not know.";
  });
  onTestFinished(() => server.close());
  const documents = folder({
    "policy-rules.md": readFileSync(join(root, "docs", "policy-rules.md")),
    "terms.pdf": pdf("Welcome to the shop.", "Refunds are paid within nine days."),
    "office.docx": docx(paragraph("Parking", "Heading1"), paragraph("Cars go behind the warehouse.")),
    "broken.pdf": "cut",
  });
  const data = folder();
  const run = (...words: string[]) =>
    promisify(execFile)(
      process.execPath,
      [
        ...[
          "--conditions=@turnwise/source",
          "--import",
          "./tests/real/support/transformers.ts",
          "examples/documents.ts",
        ],
        ...["--url", server.baseURL, "--model", "m1", "--embedder", embeddingModel, "--data", data, ...words],
      ],
      { cwd: root, env: {} },
    );

  // It shares no word with the passage that answers it.
  const question = "When do I get my money back?";
  const first = await run("--owner", "ada", "--folder", documents, `I am vegetarian. ${question}`);
  expect(first.stdout).toMatch(/^Refunds are paid within nine days\. \[(\w+)\]\n\[\1\] terms\.pdf, page 2\n$/);
  expect(first.stderr).toContain("broken.pdf: The PDF cannot be read");

  const second = await run("--owner", "ada", "Where can I leave my vehicle?");
  expect(second.stdout).toMatch(/behind the warehouse.*The user is vegetarian\..*office\.docx, Parking/s);

  const other = await run("--owner", "eve", `Is anyone vegetarian? ${question}`);
  expect(other.stdout).toBe("I do not know.\n");
});
