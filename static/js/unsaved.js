// Asks before the page is left with unsaved edits in a form.

const savedContent = new WeakMap();

// FormData is unsuitable: it omits the fields that are disabled during a save.
const serializeForm = (form) => JSON.stringify([...form.querySelectorAll("input:not([type=hidden]), select, textarea")]
  .map((field) => [field.value, field.checked]));

export const isTracked = (form) => savedContent.has(form);
export const trackEdits = (form) => savedContent.set(form, serializeForm(form));
export const hasEdits = (form) => isTracked(form) && savedContent.get(form) !== serializeForm(form);

addEventListener("beforeunload", (event) => [...document.forms].some(hasEdits) && event.preventDefault());

// These forms are rendered with the page, and redirect after a successful save.
for (const form of document.querySelectorAll("form[data-guard-edits]")) {
  trackEdits(form);
  form.addEventListener("htmx:after:request", ({ detail: { ctx } }) => ctx.hx.redirect && trackEdits(form));
}
