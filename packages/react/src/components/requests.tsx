import { type Answer, type ApprovalRequest, messageOf, type QuestionRequest } from "@turnwise/transcript";
import { type ReactNode, useState } from "react";
import { useClient } from "../provider.tsx";
import { asText, DiffView } from "./activity.tsx";

/** Shows exactly what would run, and answers through the client. */
export function Approval({ request }: { request: ApprovalRequest }): ReactNode {
  const { answer, busy, problem } = useAnswer(request.id);
  const [reason, setReason] = useState("");
  return (
    <fieldset data-part="approval" disabled={busy}>
      <legend>
        {request.agent ? `${request.agent} asks to use` : "Allow"} {request.tool}
      </legend>
      {request.title && <pre data-part="title">{request.title}</pre>}
      {request.diffs?.map((diff) => (
        <DiffView key={diff.path} diff={diff} />
      ))}
      {/* A diff may have been redacted, so the input is always within reach. */}
      <details open={!request.diffs?.length}>
        <summary>Input</summary>
        <pre data-part="input">{asText(request.input)}</pre>
      </details>
      <button type="button" onClick={() => answer({ decision: "allow" })}>
        Allow once
      </button>
      <button type="button" onClick={() => answer({ decision: "allow", remember: true })}>
        Always allow
      </button>
      {request.suggestions?.map((match) => (
        <button
          key={match}
          type="button"
          data-part="suggestion"
          onClick={() => answer({ decision: "allow", remember: { match } })}
        >
          Always allow <code>{match}</code>
        </button>
      ))}
      <label>
        Reason <input value={reason} onChange={(event) => setReason(event.target.value)} />
      </label>
      <button type="button" onClick={() => answer({ decision: "deny", reason: reason.trim() || undefined })}>
        Deny
      </button>
      {problem && <p role="alert">{problem}</p>}
    </fieldset>
  );
}

/** Each question takes its options, free text, or both where several answers are allowed. */
export function Questions({ request }: { request: QuestionRequest }): ReactNode {
  const { answer, busy, problem } = useAnswer(request.id);
  function submit(form: FormData): void {
    const answers = request.questions.map(({ multiple }, index) => {
      const given = (form.getAll(String(index)) as string[]).filter((text) => text.trim() !== "");
      return multiple ? given : given.slice(-1);
    });
    answer({ decision: "allow", answers });
  }
  return (
    <form
      data-part="questions"
      onSubmit={(event) => {
        event.preventDefault();
        submit(new FormData(event.currentTarget));
      }}
    >
      {request.questions.map(({ text, options, multiple }, index) => (
        <fieldset key={text} disabled={busy}>
          <legend>{text}</legend>
          {options?.map(({ label, description }) => (
            <label key={label}>
              <input type={multiple ? "checkbox" : "radio"} name={String(index)} value={label} /> {label}{" "}
              {description && <small>{description}</small>}
            </label>
          ))}
          <label>
            {options?.length ? "Other" : "Your answer"} <input name={String(index)} />
          </label>
        </fieldset>
      ))}
      <button type="submit" disabled={busy}>
        Answer
      </button>
      <button type="button" disabled={busy} onClick={() => answer({ decision: "deny" })}>
        Skip
      </button>
      {problem && <p role="alert">{problem}</p>}
    </form>
  );
}

function useAnswer(requestId: string): { answer(answer: Answer): void; busy: boolean; problem?: string } {
  const client = useClient();
  const [progress, setProgress] = useState<{ busy: boolean; problem?: string }>({ busy: false });
  function answer(given: Answer): void {
    setProgress({ busy: true });
    client.requests.answer(requestId, given).then(
      (answered) =>
        answered || setProgress({ busy: true, problem: "This was answered already, or is not yours to answer." }),
      (error) => setProgress({ busy: false, problem: messageOf(error) }),
    );
  }
  return { answer, ...progress };
}
