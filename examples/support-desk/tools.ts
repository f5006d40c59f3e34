import { defineTool } from "@turnwise/tools";
import { z } from "zod";

interface Order {
  id: string;
  owner: string;
  month: string;
  amount: number;
  refunded?: true;
}

/** The shop's database. */
const orders: Order[] = [
  { id: "A-1", owner: "ann", month: "October", amount: 40 },
  { id: "A-2", owner: "ann", month: "November", amount: 120 },
  { id: "A-3", owner: "ann", month: "December", amount: 75 },
  { id: "G-1", owner: "gus", month: "December", amount: 300 },
];

export const listOrders = defineTool({
  name: "list_orders",
  description: "Lists the customer's orders, and shows them a chart of what they spent",
  input: z.object({}),
  // `owner` is the conversation's, so no model can ask for someone else's orders.
  execute(_, { owner, data }) {
    const theirs = orders.filter((order) => order.owner === owner);
    data(
      "chart",
      theirs.map(({ month, amount, refunded }) => ({ label: month, value: refunded ? 0 : amount })),
    );
    return theirs;
  },
});

export const refund = defineTool({
  name: "refund",
  description: "Refunds one of the customer's orders in full",
  input: z.object({ orderId: z.string(), why: z.string() }),
  // The chat goes on while a manager decides.
  needsApproval: "deferred",
  execute({ orderId }, { owner }) {
    const order = orders.find((each) => each.id === orderId && each.owner === owner);
    if (!order || order.refunded) throw new Error(`The customer has no order ${orderId} that can be refunded.`);
    order.refunded = true;
    return `Refunded $${order.amount}`;
  },
});
