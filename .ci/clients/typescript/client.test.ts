import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";

import createClient from "openapi-fetch";

import type { components, paths } from "./postern.d.ts";

type Schemas = components["schemas"];

const { API_URL, API_KEY, RECEIVER_URL = "", RECEIVER_SECRET } = process.env;
const client = createClient<paths>({ baseUrl: API_URL, headers: { Authorization: `Bearer ${API_KEY}` } });
const path = { site: "typescript" };
const params = { path };

async function getData<T>(request: Promise<{ data?: T; error?: Schemas["Problem"] }>): Promise<T> {
  const { data, error } = await request;
  assert.ok(data, error?.detail);
  return data;
}

async function waitUntil(condition: () => Promise<boolean>, signal: AbortSignal): Promise<void> {
  while (!(await condition())) await setTimeout(100, undefined, { signal });
}

test("provisions, emits, lists and erases", { timeout: 120_000 }, async ({ signal }) => {
  await getData(client.POST("/api/v1/sites", { body: { slug: path.site } }));
  const receiver = await getData(
    client.POST("/api/v1/sites/{site}/receivers", {
      params,
      body: { url: RECEIVER_URL, secret: RECEIVER_SECRET, contract: "deewan", events: ["orders/*"], retry: { preset: "patient" } },
    }),
  );
  const receiverPath = { ...path, id: receiver.id };
  const changed = await getData(
    client.PATCH("/api/v1/sites/{site}/receivers/{id}", { params: { path: receiverPath }, body: { ...receiver, description: "Orders" } }),
  );
  assert.equal(changed.description, "Orders");
  await getData(client.POST("/api/v1/sites/{site}/receivers", { params, body: { transport: "poll", events: ["none"] } }));

  const data = { user: { email: "ann@example.com" }, total: 12.5 };
  const receipt = await getData(
    client.POST("/api/v1/sites/{site}/events", {
      params: { path, query: { wait: 30 }, header: { "Idempotency-Key": "order/1" } },
      body: { event: "orders/create", data },
    }),
  );
  assert.equal(receipt.delivered, 1);
  const listed = await getData(client.GET("/api/v1/sites/{site}/events", { params: { path, query: { idempotency_key: "order/1" } } }));
  assert.deepEqual(listed.items.map((event) => event.id), [receipt.id]);
  const getEvent = () => getData(client.GET("/api/v1/sites/{site}/events/{id}", { params: { path: { ...path, id: receipt.id } } }));
  assert.equal((await getEvent()).data.total, 12.5);
  await waitUntil(async () => (await getData(client.GET("/api/v1/sites/{site}/usage", { params }))).items.some((day) => day.events === 1), signal);

  const erasure = await getData(client.POST("/api/v1/sites/{site}/events/erase", { params, body: { data_field: "email", data_value: data.user.email } }));
  assert.ok("id" in erasure);
  const erasureParams = { path: { ...path, id: erasure.id } };
  await waitUntil(async () => (await getData(client.GET("/api/v1/sites/{site}/erasures/{id}", { params: erasureParams }))).state === "done", signal);
  assert.deepEqual((await getEvent()).data, {});
});

// tsc fails if it accepts one of these bodies, and the assertions fail if the server does.
test("the types and the server refuse the same input", async () => {
  const params = { path: { site: "main" } };
  const receivers: [string, Schemas["ReceiverInput"]][] = [
    // @ts-expect-error
    ["url", { description: "no URL" }],
    // @ts-expect-error
    ["contract", { url: RECEIVER_URL, contract: "unknown" }],
    // @ts-expect-error
    ["retry.preset", { url: RECEIVER_URL, retry: { preset: "unknown" } }],
  ];
  for (const [field, body] of receivers) {
    assert.equal((await client.POST("/api/v1/sites/{site}/receivers", { params, body })).error?.field, field);
  }
  const { items } = await getData(client.GET("/api/v1/sites/{site}/receivers", { params }));
  // @ts-expect-error
  const body: Schemas["RecoveryInput"] = { kind: "replay", receiver_id: items[0].id };
  assert.equal((await client.POST("/api/v1/sites/{site}/recoveries", { params, body })).error?.field, "kind");
});

test("the document names its server", async () => {
  const response = await fetch(`${API_URL}/api/v1/openapi.json`);
  assert.partialDeepStrictEqual(await response.json(), { servers: [{ url: API_URL }] });
});
