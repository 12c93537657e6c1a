// Prevents duplicate submission of any form or button, by a double click, a repeated key or a reload.

const doubleClickMs = 250;
const doubleClickPixels = 5;
// A download or a stopped load leaves the page in place, so a source that navigates is released after this time.
const navigationTimeoutMs = 3000;

const pendingSources = new WeakSet();
let lastClick;
let submitClick;

// beginSubmit reports whether source may submit, and if so marks it as pending.
function beginSubmit(source) {
  if (pendingSources.has(source)) return false;
  submitClick = lastClick;
  pendingSources.add(source);
  return true;
}

// The response may arrive between the two clicks, and put another control under the pointer. A click from the
// keyboard has detail 0 and no coordinates.
function isRepeatOfSubmitClick(event) {
  if (!submitClick) return false;
  const isSoon = event.timeStamp - submitClick.timeStamp < doubleClickMs;
  if (event.detail === 0) return isSoon && submitClick.detail === 0 && (event.target === submitClick.target || (event.target.id !== "" && event.target.id === submitClick.target.id));
  const distance = Math.hypot(event.clientX - submitClick.clientX, event.clientY - submitClick.clientY);
  return (isSoon || event.detail > 1) && distance <= doubleClickPixels;
}

for (const type of ["mousedown", "click"]) {
  addEventListener(type, (event) => {
    if (isRepeatOfSubmitClick(event)) {
      event.preventDefault();
      event.stopImmediatePropagation();
    } else if (type === "click") {
      [lastClick, submitClick] = [event, null];
    }
  }, { capture: true });
}
addEventListener("input", () => (lastClick = submitClick = null), { capture: true });
addEventListener("keydown", (event) => event.key === "Enter" && event.repeat && event.target.matches("button, input") && event.preventDefault());

document.addEventListener("htmx:config:request", (event) => {
  const { sourceElement: source, request } = event.detail.ctx;
  if (request.method !== "POST") return;
  if (pendingSources.has(source)) return event.preventDefault(); // by default, htmx would queue it
  // htmx sends the value of a button in a form only if that is a submit button.
  if (source.matches("button[name]")) request.body.set(source.name, source.value);
});
document.addEventListener("htmx:before:request", ({ detail: { ctx } }) => ctx.request.method === "POST" && beginSubmit(ctx.sourceElement));
document.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
  const source = ctx.request.method === "POST" && ctx.sourceElement;
  if (ctx.hx?.redirect) setTimeout(() => pendingSources.delete(source), navigationTimeoutMs);
  else pendingSources.delete(source);
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.method !== "post") return;
  if (!beginSubmit(form)) return event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => {
    form.ariaBusy = null;
    pendingSources.delete(form);
  }, navigationTimeoutMs);
});

// A reload of this history entry is then a GET, even if a POST created it.
history.replaceState(history.state, "");
