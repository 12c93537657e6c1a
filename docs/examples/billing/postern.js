// The calls that the application makes to Postern. All but the last change nothing when they are repeated.
import { readFile } from "node:fs/promises";

async function callAPI(method, path, body) {
  const response = await fetch(`${process.env.POSTERN_URL}/api/v1${path}`, {
    method,
    headers: { Authorization: `Bearer ${process.env.POSTERN_KEY}` },
    body: typeof body === "string" ? body : JSON.stringify(body),
  });
  const result = await response.json();
  if (!response.ok) throw new Error(`${method} ${path} returned ${response.status}: ${result.detail}`);
  return result;
}

const readAsset = (name) => readFile(new URL(name, import.meta.url), "utf8");

export async function configurePortal(applicationOrigin) {
  await callAPI("PATCH", "/settings", {
    contracts: ["standard"],
    brand: { name: "Ledgerly", logo: await readAsset("logo.svg"), accent_color: "#0a9d6e" },
    portal_origins: [applicationOrigin],
  });
  await callAPI("POST", "/event-types/import", await readAsset("openapi.yaml"));
}

export function provisionCustomer(slug, name) {
  return callAPI("PUT", `/sites/${slug}`, { name, max_receivers: 5 });
}

export async function createPortalURL(slug, userName) {
  const link = await callAPI("POST", `/sites/${slug}/portal-links`, { role: "admin", display_name: userName, embed: true });
  return link.url;
}
