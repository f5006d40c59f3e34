import { Button } from "@radix-ui/themes";
import { type ReactNode, useEffect, useState } from "react";
import { askForLink, rememberAddress } from "../sign-in.ts";
import { Empty } from "./page.tsx";

export function SignInFirst({ wasRefused }: { wasRefused?: boolean }): ReactNode {
  const [wasPrinted, setPrinted] = useState<boolean>();
  useEffect(rememberAddress, []);
  return (
    <div className="centre">
      <Empty title="Sign in from your terminal">
        {wasRefused && <b>That link was refused: it has been used, or is too old. </b>}
        Follow a link that <code>turnwise</code> printed. Each one works once.
      </Empty>
      <Button variant="soft" onClick={() => askForLink().then(setPrinted)}>
        Print a new link
      </Button>
      <p className="hint" role="status">
        {wasPrinted && "It is in the terminal or the log of turnwise, and is good for ten minutes."}
        {wasPrinted === false && "Turnwise is not answering. Start it, and try again."}
      </p>
    </div>
  );
}
