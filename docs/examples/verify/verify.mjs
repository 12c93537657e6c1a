import { createHmac, timingSafeEqual } from "node:crypto";

// headers has lower-case names; body is the raw Buffer, before any parsing.
export function deewan(secret, headers, body) {
  return isEqual(headers["x-deewan-signature"], "sha256=" + sign(secret, "", body, "hex"));
}

export function nextpdf(secret, headers, body) {
  const time = headers["x-nextpdf-timestamp"];
  const expected = "sha256=" + sign(secret, `${time}.`, body, "hex");
  return isEqual(headers["x-nextpdf-signature"], expected) && isRecent(time);
}

export function standard(secret, headers, body) {
  const key = Buffer.from(secret.replace(/^whsec_/, ""), "base64");
  const time = headers["webhook-timestamp"];
  const expected = "v1," + sign(key, `${headers["webhook-id"]}.${time}.`, body, "base64");
  const received = (headers["webhook-signature"] ?? "").split(" ");
  return received.some((signature) => isEqual(signature, expected)) && isRecent(time);
}

function sign(key, prefix, body, encoding) {
  return createHmac("sha256", key).update(prefix).update(body).digest(encoding);
}

function isEqual(received, expected) {
  const [a, b] = [Buffer.from(received ?? ""), Buffer.from(expected)];
  return a.length === b.length && timingSafeEqual(a, b);
}

function isRecent(time) {
  return Math.abs(Date.now() / 1000 - Number(time)) <= 300;
}
