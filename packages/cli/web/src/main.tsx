import "@fontsource-variable/inter";
import "@radix-ui/themes/styles.css";
import "./styles/shell.css";
import "./styles/composer.css";
import "./styles/transcript.css";
import "./styles/prose.css";
import "./styles/panels.css";
import { createClient, TurnwiseProvider } from "@turnwise/react";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { ignoreRepeats } from "./actions.ts";
import { App } from "./app.tsx";
import { signIn, storedToken } from "./sign-in.ts";

ignoreRepeats();
const wasRefused = await signIn();
const client = createClient({ token: storedToken });

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <TurnwiseProvider client={client}>
      <App wasRefused={wasRefused} />
    </TurnwiseProvider>
  </StrictMode>,
);
