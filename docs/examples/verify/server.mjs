// Usage: WEBHOOK_SECRET=... node server.mjs deewan|nextpdf|standard PORT
import { createServer } from "node:http";
import * as contracts from "./verify.mjs";

const maxBody = 2 * 1024 * 1024;
const verify = contracts[process.argv[2]];
const secret = process.env.WEBHOOK_SECRET;
if (!verify || !secret) throw new Error("name a contract and set WEBHOOK_SECRET");

const server = createServer((request, response) => {
  if (!(Number(request.headers["content-length"]) <= maxBody)) {
    response.writeHead(413, { connection: "close" }).end();
    return;
  }
  const chunks = [];
  request.on("data", (chunk) => chunks.push(chunk));
  request.on("end", () => {
    const isValid = verify(secret, request.headers, Buffer.concat(chunks));
    response.writeHead(isValid ? 204 : 401).end();
  });
});
server.listen(Number(process.argv[3]), "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${server.address().port}/`);
});
