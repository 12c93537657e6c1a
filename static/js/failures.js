// Shows the error of a failed htmx request in its region, its form or the status line. The page's content and
// unsaved input are preserved.
import { showFlash } from "./status.js";
import { translate } from "./translate.js";
import { hasEdits } from "./unsaved.js";

const retries = new WeakMap();

const isProblem = (response) => response.headers.has("Postern-Problem");

// A 409 or 422 without the Postern-Problem header contains a form with its errors, and is swapped in.
const isFailure = (response) => isProblem(response) || (response.status >= 400 && ![409, 422].includes(response.status));

function findRegionError({ request, target }) {
  return request.method === "GET" && target?.closest?.(".region")?.querySelector(".region-failure");
}

function showError(ctx, reason) {
  const { sourceElement: source, target } = ctx;
  if (source.matches("[data-ignore-failure]")) return;
  const region = findRegionError(ctx);
  const notice = region || source.closest("form")?.querySelector(".form-failure");
  if (!notice) return showFlash(reason, { failure: true });
  notice.querySelector("[data-reason]").replaceChildren(reason);
  notice.hidden = false;
  if (region) retries.set(region, () => htmx.ajax("GET", ctx.request.action, { source: source.isConnected ? source : target, target }));
  else notice.scrollIntoView({ block: "nearest" });
}

document.addEventListener("htmx:after:request", (event) => {
  const { ctx } = event.detail;
  if (isFailure(ctx.response)) {
    event.preventDefault();
    return showError(ctx, isProblem(ctx.response)
      ? document.createRange().createContextualFragment(ctx.text)
      : translate("The server responded with error %s.", ctx.response.status));
  }
  const region = findRegionError(ctx);
  if (!region) return;
  if (region.contains(document.activeElement)) region.parentElement.focus({ preventScroll: true });
  region.hidden = true;
});

// htmx also reports an exception during a swap with this event. ctx.text is set by then.
document.addEventListener("htmx:error", ({ detail: { ctx, error } }) => {
  if (!ctx || ctx.text !== undefined) return reportError(error);
  showError(ctx, ctx.request.signal.aborted ? translate("The server took too long to respond.") : translate("The server could not be reached. Check your connection."));
});

document.addEventListener("htmx:before:request", ({ detail: { ctx } }) => {
  const notice = ctx.request.method !== "GET" && ctx.sourceElement.closest("form")?.querySelector(".form-failure");
  if (notice) notice.hidden = true;
});

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-try-again]")) retries.get(target.closest(".region-failure"))();
  // Signing in uses a new tab if this one has input to preserve.
  if (target.matches("a[data-sign-in]") && [...document.forms].some(hasEdits)) target.target = "_blank";
});

// The user may have signed in again in another tab.
document.addEventListener("visibilitychange", () => {
  if (document.hidden) return;
  for (const notice of document.querySelectorAll(".region-failure:not([hidden]):has([data-sign-in])")) retries.get(notice)();
});
