// @vitest-environment happy-dom
import { cleanup, fireEvent, render, screen, waitFor } from "@testing-library/react";
import { emptyState, reduce } from "@turnwise/transcript";
import * as fc from "fast-check";
import { renderToStaticMarkup } from "react-dom/server";
import ReactMarkdown from "react-markdown";
import remarkGfm from "remark-gfm";
import { afterEach, expect, test } from "vitest";
import { createClient, TurnwiseProvider } from "../index.ts";
import { splitBlocks } from "./blocks.ts";
import { Approval, DiffView, Markdown, Questions, Transcript } from "./index.ts";

afterEach(cleanup);

let seq = 0;
const event = (turnId, body) => ({ conversationId: "c", turnId, seq: ++seq, at: 0, step: 0, ...body });
const queued = (id) => event(id, { type: "turn.queued", input: [{ type: "text", text: id }], options: {} });
const delta = (id, itemId, text) => event(id, { type: "content.delta", itemId, text });
const upsert = (activity) => event("t2", { type: "activity.upsert", activity });

test("a delta renders only its own item, at the top or in a sub-agent's trail", () => {
  const rendered = [];
  const components = {
    Message: ({ entry }) => void rendered.push(entry.id),
    UserMessage: () => void rendered.push("user"),
    Plan: () => void rendered.push("plan"),
    ToolCall: ({ entry, children }) => rendered.push(entry.id) && children,
  };
  const nested = (itemId) =>
    event("t2", {
      type: "activity.event",
      activityId: "worker",
      event: { type: "content.delta", itemId, step: 0, text: "x" },
    });
  let state = reduce(emptyState(), [
    ...[queued("t1"), delta("t1", "old", "a"), queued("t2"), delta("t2", "first", "b")],
    ...[
      upsert({ id: "worker", kind: "agent", name: "coder", status: "running" }),
      nested("inner-1"),
      nested("inner-2"),
    ],
    ...[event("t2", { type: "plan.updated", entries: [] }), delta("t2", "live", "c")],
  ]);
  const page = render(<Transcript state={state} components={components} />);
  const after = (next) => {
    rendered.length = 0;
    state = reduce(state, next);
    page.rerender(<Transcript state={state} components={components} />);
    return rendered;
  };
  expect(rendered).toHaveLength(9);
  expect(after(delta("t2", "live", "d"))).toEqual(["live"]);
  expect(after(nested("inner-2"))).toEqual(["worker", "inner-2"]);
});

test("a transcript shows calls, plans, files, handoffs and errors", () => {
  const opened = [];
  const state = reduce(emptyState(), [
    queued("t2"),
    upsert({ id: "a", kind: "command", name: "bash", title: "ls", status: "completed", output: "a.html" }),
    event("t2", { type: "artifact.created", artifact: { path: "/site/a.html" } }),
    event("t2", { type: "provider.switched", from: "codex", to: "pi" }),
    event("t2", { type: "plan.updated", entries: [{ text: "Look", status: "completed" }] }),
    event("t2", { type: "turn.failed", error: { code: "timeout", message: "Too slow." } }),
  ]);
  const { container } = render(<Transcript state={state} onOpenFile={(file) => opened.push(file)} />);
  fireEvent.click(screen.getByText("Open"));
  expect(opened).toEqual([{ path: "/site/a.html" }]);
  expect(container.textContent).toBe(
    "t2bash ls completeda.htmla.html  Opencodex handed over to piLook completedToo slow.",
  );
});

test.each([
  ["HTML", "<script>alert(1)</script> <img src=x onerror=alert(1)> <iframe src=x>"],
  ["an image", "![chart](https://example.com/a.png?secret)"],
  ["an image by reference", "![chart][1]\n\n[1]: //example.com/a.png"],
  ["a script link", "[click](javascript:alert(1))"],
  ["endless nesting", `${"> ".repeat(20_000)}x`],
])("Markdown keeps %s from loading or running", (_name, text) => {
  const { container } = render(<Markdown text={text} />);
  expect(container.querySelector("script, img, iframe, a")).toBeNull();
  expect(container.textContent).not.toBe("");
});

test("an image names its real host and loads on a click", () => {
  const { container } = render(<Markdown text="![](https://good.test@other.test/a.png)" />);
  fireEvent.click(screen.getByText("Load image from other.test"));
  expect(container.querySelector("img").getAttribute("referrerpolicy")).toBe("no-referrer");
});

test("Markdown has GFM", () => {
  const { container } = render(<Markdown text={"| a |\n|---|\n| b |\n\n~~c~~\n\n- [x] d"} />);
  expect(["td", "del", "input"].map((tag) => container.querySelectorAll(tag).length)).toEqual([1, 1, 1]);
});

test("blocks mean the same apart as together", () => {
  const lines = [
    "",
    "",
    "",
    "text",
    "# h",
    "- a",
    "  b",
    "1. c",
    "```",
    "````",
    "  ```",
    "~~~",
    "``` `x`",
    "    code",
    "> q",
  ];
  const more = ["| a |", "|---|", "[x]", "[x]: /y", "<!--", "-->", "---", "***"];
  const html = (text) => renderToStaticMarkup(<ReactMarkdown remarkPlugins={[remarkGfm]}>{text}</ReactMarkdown>);
  const texts = fc.array(fc.constantFrom(...lines, ...more), { minLength: 4, maxLength: 12 });
  fc.assert(
    fc.property(texts, fc.constantFrom("\n", "\r\n"), (picked, ending) => {
      const text = picked.join(ending);
      expect(splitBlocks(text).join("")).toBe(text);
      expect(splitBlocks(text).map(html).filter(Boolean).join("\n")).toBe(html(text));
    }),
    { seed: 9, numRuns: 300 },
  );
  expect(splitBlocks("a\n\n```\n\nb\n```\n\nc")).toEqual(["a\n\n", "```\n\nb\n```\n\n", "c"]);
});

test("a diff tells its headers from changed lines that look like them", () => {
  const { container } = render(
    <DiffView diff={{ path: "a", patch: "--- a\n+++ a\n@@ -1 +1 @@\n--- old\n+++ new\n" }} />,
  );
  expect([...container.querySelectorAll("del, ins")].map((line) => line.textContent)).toEqual([
    "--- old\n",
    "+++ new\n",
  ]);
});

function answering(element, response = () => Response.json({ answered: true })) {
  const bodies = [];
  const client = createClient({ fetch: async (_url, init) => bodies.push(JSON.parse(init.body)) && response() });
  render(<TurnwiseProvider client={client}>{element}</TurnwiseProvider>);
  return bodies;
}

const approval = {
  id: "r",
  kind: "approval",
  tool: "bash",
  title: "rm x",
  input: {},
  actions: [],
  suggestions: ["rm *"],
};

test.each([
  ["Allow once", { decision: "allow" }],
  ["Always allow", { decision: "allow", remember: true }],
  ["Always allow rm *", { decision: "allow", remember: { match: "rm *" } }],
  ["Deny", { decision: "deny", reason: "Keep it" }],
])("an approval's %s", async (button, expected) => {
  const bodies = answering(<Approval request={approval} />);
  fireEvent.change(screen.getByLabelText("Reason"), { target: { value: "Keep it" } });
  fireEvent.click(screen.getByRole("button", { name: button }));
  await waitFor(() => expect(bodies).toEqual([{ requestId: "r", ...expected }]));
});

test("an answer that did not arrive says so and can be given again", async () => {
  answering(<Approval request={approval} />, () => new Response("Bad gateway", { status: 502 }));
  fireEvent.click(screen.getByText("Deny"));
  expect((await screen.findByRole("alert")).textContent).toContain("HTTP 502");
  expect(screen.getByRole("group", { name: /bash/ }).disabled).toBe(false);
});

test("an answer that did not count says so", async () => {
  answering(<Approval request={approval} />, () => Response.json({ answered: false }));
  fireEvent.click(screen.getByText("Allow once"));
  expect((await screen.findByRole("alert")).textContent).toContain("not yours to answer");
});

test("questions take options and free text", async () => {
  const options = [{ label: "Red" }, { label: "Blue" }];
  const questions = [{ text: "Colours?", options, multiple: true }, { text: "Name?" }];
  const bodies = answering(<Questions request={{ id: "r", kind: "question", questions }} />);
  for (const { label } of options) fireEvent.click(screen.getByLabelText(label));
  fireEvent.change(screen.getByLabelText("Your answer"), { target: { value: "Ada" } });
  fireEvent.click(screen.getByText("Answer"));
  await waitFor(() =>
    expect(bodies).toEqual([{ requestId: "r", decision: "allow", answers: [["Red", "Blue"], ["Ada"]] }]),
  );
});
