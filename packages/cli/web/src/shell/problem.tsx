/** The one way to show a request that failed: in plain words, with Retry. */
import { Button } from "@radix-ui/themes";
import type { Resource } from "@turnwise/react";
import type { ErrorInfo } from "@turnwise/transcript";
import { CircleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { BACK_AGAIN, explain } from "../plain-words.ts";
import { withCode } from "./controls.tsx";
import { useIsBack } from "./use-is-back.ts";

interface ProblemProps {
  /** Without one, nothing is shown. */
  error?: ErrorInfo;
  /** What went wrong for the user, such as "Tasks did not load." */
  lead?: string;
  retry?(): void;
  /** Other things to do about it. */
  children?: ReactNode;
}

export function Problem({ error, lead, retry, children }: ProblemProps): ReactNode {
  const isBack = useIsBack(error);
  if (!error) return null;
  const { problem, remedy } = isBack ? { problem: BACK_AGAIN, remedy: "Try again." } : explain(error);
  return (
    <div className="notice problem" data-level="error" role="alert">
      <CircleAlert role="img" aria-label="Error" />
      <div className="grow">
        <b>{withCode(lead ?? problem)}</b>
        <p>{withCode(lead ? `${problem} ${remedy}` : remedy)}</p>
      </div>
      <div className="problem-actions">
        {retry && (
          <Button type="button" size="1" variant="soft" color="gray" highContrast onClick={() => retry()}>
            Retry
          </Button>
        )}
        {children}
      </div>
    </div>
  );
}

interface LoadedProps<Data> {
  resource: Pick<Resource<Data>, "data" | "error" | "refresh">;
  /** For "… did not load." */
  name: string;
  /** Shown until the first answer. */
  waiting?: ReactNode;
  /** Called only with data, so that a failure never looks like an empty list. */
  children?(data: Data): ReactNode;
}

export function Loaded<Data>({
  resource: { data, error, refresh },
  name,
  waiting,
  children,
}: LoadedProps<Data>): ReactNode {
  return (
    <>
      <Problem error={error} lead={`${name} did not load.`} retry={refresh} />
      {data === undefined ? !error && waiting : children?.(data)}
    </>
  );
}
