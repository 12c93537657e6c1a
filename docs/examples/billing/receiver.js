// A customer's receiver. It knows nothing of Postern: it verifies with the standardwebhooks package.
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";

const webhook = new Webhook(process.env.WEBHOOK_SECRET);

const server = createServer(async (request, response) => {
  try {
    const { type, data } = webhook.verify(await buffer(request), request.headers);
    console.log("verified", type, data.number);
    response.writeHead(204).end();
  } catch (error) {
    response.writeHead(401).end(error.message);
  }
}).listen(process.env.PORT ?? 4000, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
