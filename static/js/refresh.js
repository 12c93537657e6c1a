// Reloads each region at the interval of its [data-refresh] element. Polling is suspended in a hidden tab, and
// after a failure until the user retries.

const loadedAt = new WeakMap();

// isBackgroundRequest reports whether a timer started the request of ctx, and not the user.
export const isBackgroundRequest = ({ sourceEvent }) => sourceEvent.type === "every" || sourceEvent.detail?.isBackground === true;

// The event must not bubble: from the receiver's controls it would reach the editor around them.
export function reloadRegion(region, { isBackground = false } = {}) {
  region?.dispatchEvent(new CustomEvent("reload", { detail: { isBackground } }));
}

function refreshDueRegions() {
  if (document.hidden) return;
  for (const marker of document.querySelectorAll("[data-refresh]")) {
    const region = marker.closest("[hx-get]");
    if (!loadedAt.has(region)) loadedAt.set(region, Date.now());
    const isSuspended = region.matches(".htmx-request") || region.closest(".region")?.querySelector(".region-failure").hidden === false;
    if (!isSuspended && Date.now() - loadedAt.get(region) >= marker.dataset.refresh * 1000) reloadRegion(region, { isBackground: true });
  }
}

document.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
  loadedAt.set(ctx.sourceElement, Date.now());
  if (ctx.request.method === "POST" && !ctx.hx?.redirect) reloadRegion(document.getElementById("failing-count-source"), { isBackground: true });
});
setInterval(refreshDueRegions, 500);
