// Shows that a request by the user is slow: the indicator appears, and the content that it will replace turns grey.
import { isBackgroundRequest } from "./refresh.js";

const delayMs = 300;
const indicator = document.getElementById("loading");
const timers = new WeakMap();
// slowRequests maps each slow request to its stale content, or to null for a POST.
const slowRequests = new Map();

function updateIndicator() {
  indicator.hidden = slowRequests.size === 0;
  for (const element of document.querySelectorAll(".stale")) element.classList.remove("stale");
  for (const element of slowRequests.values()) element?.classList.add("stale");
}

document.addEventListener("htmx:before:request", ({ detail: { ctx } }) => {
  if (isBackgroundRequest(ctx) || ctx.sourceElement.hasAttribute("hx-indicator")) return;
  timers.set(ctx, setTimeout(() => {
    slowRequests.set(ctx, ctx.request.method === "GET" ? ctx.target : null);
    updateIndicator();
  }, delayMs));
});

document.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
  clearTimeout(timers.get(ctx));
  if (slowRequests.delete(ctx)) updateIndicator();
});
