// Gives each POST an idempotency key. A request that got no response, or a 5xx, keeps its key for an identical retry.
// A form's hidden key takes precedence on the server.

const retryWindowMs = 10 * 60 * 1000;
const unconfirmedKeys = new Map();

// crypto.randomUUID needs HTTPS.
const generateKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

const serializeRequest = ({ action, body }) => `${action}\n${body}`;

document.addEventListener("htmx:before:request", ({ detail: { ctx: { request } } }) => {
  if (request.method !== "POST") return;
  let entry = unconfirmedKeys.get(serializeRequest(request));
  if (!entry || Date.now() > entry.expiresAt) entry = { key: generateKey(), expiresAt: Date.now() + retryWindowMs };
  unconfirmedKeys.set(serializeRequest(request), entry);
  request.headers["Idempotency-Key"] = entry.key;
});

document.addEventListener("htmx:after:request", ({ detail: { ctx } }) => {
  if (ctx.response.status < 500) unconfirmedKeys.delete(serializeRequest(ctx.request));
});
