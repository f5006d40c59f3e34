import {
  createClient,
  TurnwiseProvider,
  useConversation,
  useConversations,
  useProviders,
  useRequests,
} from "@turnwise/react";
import { renderToString } from "react-dom/server";
import { expect, test } from "vitest";
import { installDom } from "./dom.ts";
import { answers, eventually, refundCall, start } from "./setup.ts";

const useAll = (id) => ({
  chat: useConversation(id),
  list: useConversations(),
  models: useProviders(),
  requests: useRequests(),
});
const Page = () => `${useConversation("c").connection} ${useConversations().loading}`;

test("the hooks follow a conversation, the list, models and requests", async () => {
  const { client, gateway } = await start([{ calls: [refundCall()] }, "Done"]);
  const { renderHook } = await installDom();
  const wrapper = ({ children }) => <TurnwiseProvider client={client}>{children}</TurnwiseProvider>;
  const { result, rerender } = renderHook(useAll, { wrapper, initialProps: "c", reactStrictMode: true });
  await eventually(() => expect(result.current.models.data).toHaveLength(2));
  const { send } = result.current.chat;
  await send("Refund it");
  await eventually(() =>
    expect(result.current).toMatchObject({
      chat: { running: true },
      requests: { data: [{ tool: "refund" }] },
      list: { data: { items: [{ status: "waiting" }] } },
    }),
  );
  gateway.close();
  await client.requests.answer(result.current.requests.data[0].id, { decision: "allow" });
  await eventually(() =>
    expect([answers(result.current.chat.state), result.current.chat.running, result.current.requests.data]).toEqual([
      ["Done"],
      false,
      [],
    ]),
  );
  expect(result.current.chat.send).toBe(send);
  rerender("other");
  expect(result.current.chat.state.turns).toEqual([]);
});

test("rendering on a server makes no request", () => {
  const requests = [];
  const html = renderToString(
    <TurnwiseProvider client={createClient({ fetch: (url) => requests.push(url) })}>
      <Page />
    </TurnwiseProvider>,
  );
  expect([html, requests]).toEqual(["connecting true", []]);
});
