// Preserves the focus and the scroll position across a swap, and across an action that redirects to the same page.

const storageKey = "postern-position";
const positions = new WeakMap();

// A popover closes when its button submits, and returns the focus to the button that opened it.
function capturePosition() {
  const element = document.activeElement;
  return { element, id: element.id, region: element.closest(".region"), top: element.getBoundingClientRect().top, scrollY };
}

function restorePosition({ request }, before) {
  if (before.element === document.body) return;
  // A response to a POST may focus an invalid field. A refresh must not move the focus, even to an [autofocus] element.
  const isMoved = document.activeElement !== before.element && document.activeElement !== document.body;
  if (request.method === "POST" && isMoved && document.activeElement.id !== before.id) return;
  if (before.element.isConnected) {
    if (!isMoved || document.activeElement.autofocus) before.element.focus({ preventScroll: true });
    return;
  }
  const replacement = document.getElementById(before.id);
  if (document.activeElement === document.body) (replacement ?? before.region)?.focus({ preventScroll: true });
  // The browser's scroll anchoring fails when its anchor is replaced.
  const wasVisible = before.top >= 0 && before.top < innerHeight;
  if (replacement?.checkVisibility() && wasVisible) scrollBy(0, replacement.getBoundingClientRect().top - before.top);
  else scrollTo(scrollX, before.scrollY);
}

// Capturing runs these before the listeners of a page, which may then move the focus.
document.addEventListener("htmx:before:swap", ({ detail: { ctx } }) => positions.set(ctx, capturePosition()), { capture: true });
document.addEventListener("htmx:after:swap", ({ detail: { ctx } }) => restorePosition(ctx, positions.get(ctx)), { capture: true });

// Storage throws if the browser blocks it, as it may in a frame.
function useStorage(callback) {
  try {
    return callback(sessionStorage);
  } catch {
    return null;
  }
}

function savePosition() {
  const focused = document.activeElement;
  const popover = focused.closest("[popover]");
  const { id } = (popover && document.querySelector(`[popovertarget="${popover.id}"]`)) ?? focused;
  const cardIndex = [...document.querySelectorAll("main .card")].indexOf(focused.closest(".card"));
  useStorage((storage) => storage.setItem(storageKey, JSON.stringify({ path: location.pathname, id, cardIndex, scrollY })));
}

document.addEventListener("htmx:after:request", ({ detail: { ctx } }) => ctx.hx.redirect && savePosition());
document.addEventListener("submit", ({ target }) => target.method === "post" && savePosition());

// Without a flash message, the page shows the action's result or error in its content, where the user must see it.
const saved = useStorage((storage) => JSON.parse(storage.getItem(storageKey)));
useStorage((storage) => storage.removeItem(storageKey));
if (saved?.path === location.pathname && document.getElementById("status").dataset.message) {
  const card = document.querySelectorAll("main .card")[saved.cardIndex];
  card?.setAttribute("tabindex", "-1");
  (document.getElementById(saved.id) ?? card)?.focus({ preventScroll: true });
  scrollTo(0, saved.scrollY);
}
