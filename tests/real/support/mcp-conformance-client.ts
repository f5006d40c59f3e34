/** The program that the MCP conformance suite runs: it connects to the given URL and calls each tool. */
import { ClientCredentialsProvider, PrivateKeyJwtProvider } from "@modelcontextprotocol/sdk/client/auth-extensions.js";
import { MCPHost } from "@turnwise/tools/mcp";
import { call } from "../../toolbox/support/call.ts";

const url = process.argv.at(-1) ?? "";
const { MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT: context = "{}" } = process.env;
const given = JSON.parse(context);
const { client_id: clientId, client_secret: clientSecret } = given;
const providers = {
  "auth/client-credentials-basic": () => new ClientCredentialsProvider({ clientId, clientSecret }),
  "auth/client-credentials-jwt": () =>
    new PrivateKeyJwtProvider({ clientId, privateKey: given.private_key_pem, algorithm: given.signing_algorithm }),
};

const host = new MCPHost({
  connectTimeoutMs: 120_000,
  oauth: {
    clientId,
    clientSecret,
    // The suite expects this name, and does not fetch it.
    clientMetadataUrl: "https://conformance-test.local/client-metadata.json",
    // Its sign-in page redirects at once, so a fetch does the browser's part.
    open: async (page) => void (await fetch(page)),
  },
});
try {
  const authProvider = providers[scenario as keyof typeof providers]?.();
  await host.connect({ url, authProvider }, "suite");
  for (const { name } of host.getTools()) {
    const input = name === "suite__add_numbers" ? { a: 2, b: 3 } : {};
    const result = await call(host.getTools(), name, input, { ask: async (questions) => questions.map(() => []) });
    if (result.status !== "completed") throw new Error(result.output);
  }
} finally {
  await host.close();
}
