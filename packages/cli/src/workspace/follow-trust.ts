import type { AgentSession, Provider } from "@turnwise/transcript/provider";
import { isTrustedFolder } from "../trusted-folders.ts";

/**
 * An agent loads a folder's hooks when it starts, and then stays warm between turns. Here its session counts as closed
 * once the folder's trust has changed, so the next turn starts it again.
 */
export function followingTrust(provider: Provider): Provider {
  if (provider.kind !== "agent") return provider;
  return {
    ...provider,
    async open(options, host) {
      const wasTrusted = isTrustedFolder(options.cwd);
      return new Proxy(await provider.open(options, host), {
        get(session, name: keyof AgentSession) {
          if (name === "closed") return session.closed || isTrustedFolder(options.cwd) !== wasTrusted;
          const value = session[name];
          return typeof value === "function" ? value.bind(session) : value;
        },
      });
    },
  };
}
