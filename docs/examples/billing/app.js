// Ledgerly, a billing application whose customers manage their own webhooks. See docs/customers.md.
// It has no sign-in, so it listens on loopback. A real one takes the customer from the user's session.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import pg from "pg";
import { configurePortal, createPortalURL, provisionCustomer } from "./postern.js";

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });

// The invoices and their events are committed together, or not at all.
async function createInvoices(slug, invoices) {
  const client = await pool.connect();
  try {
    await client.query("BEGIN");
    for (const { number, total_cents } of invoices) {
      await client.query("INSERT INTO invoices VALUES ($1, $2, $3)", [slug, number, total_cents]);
      await client.query("SELECT postern.emit(site => $1, event => 'invoice.created', data => $2::jsonb)", [slug, { number, total_cents }]);
    }
    await client.query("COMMIT");
  } catch (error) {
    await client.query("ROLLBACK");
    throw error;
  } finally {
    client.release();
  }
}

// A portal link works once, so each page load gets its own.
async function renderWebhooksPage(slug) {
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>Webhooks · Ledgerly</title>
<body style="margin: 0; display: grid; grid-template-rows: auto 1fr; height: 100vh; font-family: sans-serif">
<h1 style="margin: 1rem">Ledgerly</h1>
<iframe src="${await createPortalURL(slug, "Ann")}" title="Webhooks" allow="clipboard-write" style="border: 0; width: 100%; height: 100%"></iframe>`;
}

const customerPattern = new URLPattern({ pathname: "/customers/:slug([\\w\\-]+)/:page?" });

async function handleRequest(request, response) {
  const { slug, page = "" } = customerPattern.exec(request.url, "http://localhost")?.pathname.groups ?? {};
  switch (slug && `${request.method} /${page}`) {
    case "PUT /":
      await provisionCustomer(slug, (await json(request)).name);
      return response.writeHead(204).end();
    case "POST /invoices":
      await createInvoices(slug, await json(request));
      return response.writeHead(204).end();
    case "GET /webhooks": {
      const html = await renderWebhooksPage(slug);
      return response.writeHead(200, { "Content-Type": "text/html", "Cache-Control": "no-store" }).end(html);
    }
    default:
      return response.writeHead(404).end();
  }
}

await pool.query("CREATE TABLE IF NOT EXISTS invoices (customer text, number text, total_cents bigint NOT NULL, PRIMARY KEY (customer, number))");
const server = createServer((request, response) =>
  handleRequest(request, response).catch((error) => response.writeHead(500, { "Content-Type": "text/plain" }).end(error.message)),
).listen(process.env.PORT ?? 3000, "127.0.0.1");
await once(server, "listening");
const origin = `http://localhost:${server.address().port}`;
await configurePortal(origin);
console.log(origin);
