import { json, text } from "node:stream/consumers";
import { type Message, scriptedMCP } from "./mcp-server.ts";

/** An MCP server that is its own authorization server. `serve` puts a request listener on a port. */
export async function protectedServer(serve) {
  const { handle } = scriptedMCP();
  const grants: (string | null)[] = [];
  let [access, refresh, issued] = ["", "", 0];
  const { url, port } = await serve(async (request, response) => {
    const answer = (body: unknown) =>
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
    if (request.url === "/register") return answer({ ...((await json(request)) as object), client_id: "client" });
    if (request.url === "/token") {
      const form = new URLSearchParams(await text(request));
      grants.push(form.get("grant_type"));
      // A refresh token is good once.
      if (form.has("refresh_token") && form.get("refresh_token") !== refresh) {
        return response.writeHead(400).end('{"error":"invalid_grant"}');
      }
      [access, refresh] = [`access-${++issued}`, `refresh-${issued}`];
      return answer({ access_token: access, refresh_token: refresh, token_type: "Bearer" });
    }
    if (request.url !== "/mcp" || request.method !== "POST")
      return response.writeHead(request.url === "/mcp" ? 405 : 404).end();
    if (request.headers.authorization !== `Bearer ${access}`) return response.writeHead(401).end();
    const message = (await json(request)) as Message;
    return message.id === undefined ? response.writeHead(202).end() : handle(message, answer);
  });
  const accept = (tokens: { access?: string; refresh?: string; issued?: number }) => {
    ({ access = access, refresh = refresh, issued = issued } = tokens);
  };
  return { url: `${url}/mcp`, port, grants, accept, expire: () => accept({ access: "none" }) };
}

export function comeBack(page: URL, query: Record<string, string>) {
  const state = page.searchParams.get("state") ?? "";
  return fetch(`${page.searchParams.get("redirect_uri")}?${new URLSearchParams({ state, ...query })}`);
}
