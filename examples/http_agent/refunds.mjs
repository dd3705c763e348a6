// A refunds agent with no SDK and no state: node refunds.mjs [PORT]
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

function move({ task, calls }) {
  const made = (tool) => calls.find((call) => call.tool === tool);
  const { order_id } = task.inputs;

  const rejected = calls.find((call) => call.error);
  if (rejected) return { type: "escalate", reason: rejected.error };
  if (!made("orders")) return { type: "call", tool: "orders", arguments: { order_id } };
  if (!task.replies.length) return { type: "ask", question: "Why do you want a refund?" };

  const amount = made("orders").result.price;
  if (!made("pay")) return { type: "call", tool: "pay", arguments: { order_id, amount } };
  return { type: "answer", text: `Refunded: ${made("pay").result.receipt}` };
}

const server = createServer(async (request, response) => {
  try {
    const reply = JSON.stringify(move(await json(request)));
    response.writeHead(200, { "Content-Type": "application/json" }).end(reply);
  } catch {
    response.writeHead(500).end();
  }
});
server.listen(process.argv[2] ?? 8091, "127.0.0.1", () => console.log(server.address().port));
