// A TLS 1.2 server that renegotiates on every request to ask for an optional client
// certificate, which crypto/tls cannot do. It prints its port and exits when stdin closes.
import { createServer } from "node:https";
import tls from "node:tls";

tls.CLIENT_RENEG_LIMIT = Infinity; // the limit also counts renegotiations that the server starts

const options = { key: process.env.TLS_KEY, cert: process.env.TLS_CERTIFICATE, maxVersion: "TLSv1.2" };
const server = createServer(options, (request, response) => {
  request.resume().on("end", () => {
    request.socket.renegotiate({ requestCert: true, rejectUnauthorized: false }, (error) => {
      response.writeHead(error ? 500 : 204).end();
    });
  });
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.resume().on("end", () => process.exit());
