import {
  type Answer,
  type ApprovalRequest,
  messageOf,
  type Question,
  type QuestionRequest,
} from "@turnwise/transcript";
import { type MouseEvent, type ReactNode, useState } from "react";
import { useClient } from "../provider.tsx";
import { asText, DiffView } from "./activity.tsx";

/** Shows exactly what would run, and answers through the client. */
export function Approval({ request }: { request: ApprovalRequest }): ReactNode {
  const { answer, busy, problem } = useAnswer(request.id);
  const [reason, setReason] = useState("");
  return (
    <fieldset data-part="approval" disabled={busy} onClickCapture={ignoreRepeat}>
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
  return (
    <QuestionForm questions={request.questions} busy={busy} onAnswer={answer}>
      {problem && <p role="alert">{problem}</p>}
    </QuestionForm>
  );
}

interface QuestionFormProps {
  questions: Question[];
  /** The answers to start from, such as a saved draft. Default: each question's `lastAnswer`. */
  initial?: string[][];
  busy?: boolean;
  onChange?(answers: string[][]): void;
  onAnswer(answer: Answer): void;
  children?: ReactNode;
}

/** The form of `Questions`, for a page that sends the answer itself. */
export function QuestionForm({ questions, initial, busy, onChange, onAnswer, children }: QuestionFormProps): ReactNode {
  const [start] = useState(initial ?? questions.map(({ lastAnswer = [] }) => lastAnswer));
  function answersIn(form: HTMLFormElement): string[][] {
    const data = new FormData(form);
    return questions.map(({ multiple }, index) => {
      const given = (data.getAll(String(index)) as string[]).filter((text) => text.trim() !== "");
      return multiple ? given : given.slice(-1);
    });
  }
  return (
    <form
      data-part="questions"
      onClickCapture={ignoreRepeat}
      onChange={({ currentTarget }) => onChange?.(answersIn(currentTarget))}
      onSubmit={(event) => {
        event.preventDefault();
        onAnswer({ decision: "allow", answers: answersIn(event.currentTarget) });
      }}
    >
      {questions.map(({ text, options = [], multiple, problem }, index) => (
        <fieldset key={text} disabled={busy}>
          <legend>{text}</legend>
          {options.map(({ label, description }) => (
            <label key={label}>
              <input
                type={multiple ? "checkbox" : "radio"}
                name={String(index)}
                value={label}
                defaultChecked={start[index]?.includes(label)}
              />{" "}
              {label} {description && <small>{description}</small>}
            </label>
          ))}
          <label>
            {options.length > 0 ? "Other" : "Your answer"}{" "}
            <input
              name={String(index)}
              defaultValue={start[index]?.find((given) => !options.some(({ label }) => label === given))}
              aria-invalid={problem ? true : undefined}
            />
          </label>
          {problem && <p role="alert">{problem}</p>}
        </fieldset>
      ))}
      <button type="submit" disabled={busy}>
        Answer
      </button>
      <button type="button" disabled={busy} onClick={() => onAnswer({ decision: "deny" })}>
        Skip
      </button>
      {children}
    </form>
  );
}

/** The second click of a double click may land on the next request, which has taken the answered one's place. */
function ignoreRepeat(event: MouseEvent): void {
  if (event.detail < 2 || !(event.target as Element).closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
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
