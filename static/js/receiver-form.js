// The receiver form: live hints, the edits that outlast a change of kind, and the position of validation errors.
import { clearFieldErrors, placeFieldErrors } from "./field-errors.js";
import { updatePreview } from "./receiver-preview.js";
import { reloadRegion } from "./refresh.js";
import { translate } from "./translate.js";
import { trackEdits, hasEdits, isTracked } from "./unsaved.js";

const byId = (id) => document.getElementById(id);

// These choices replace the fields that they define. All other edits are carried over.
const replacedFields = { kind: ["template"], preset: ["template", "method", "content_type"] };

function updateHints(form) {
  const hasEvents = form.querySelector("[name=events]:checked") !== null || /[^\s,;]/.test(byId("events").value);
  byId("all-events").hidden = hasEvents;
  byId("some-events").hidden = !hasEvents;
  for (const group of form.querySelectorAll(".event-groups [hidden]:has(:checked)")) group.hidden = false;
  byId("url-warning")?.toggleAttribute("hidden", byId("url").value.trim() === byId("url").defaultValue);
  byId("unsaved").hidden = !hasEdits(form);
  const invalidCount = form.querySelectorAll("[aria-invalid]").length;
  byId("invalid-fields").textContent = invalidCount > 1 ? translate("%s fields need a correction.", invalidCount) : "";
}

function isEdited(field) {
  if (field.type === "checkbox") return field.checked !== field.defaultChecked;
  if (field.type === "select-one") return field.value !== (field.querySelector("[selected]") ?? field.options[0]).value;
  return ["text", "textarea"].includes(field.type) && field.value !== field.defaultValue;
}

function copyEdits(previousForm, form) {
  const getChoice = (source, name) => source.querySelector(`[name=${name}][checked]`)?.value;
  const skipped = Object.keys(replacedFields).filter((name) => getChoice(previousForm, name) !== getChoice(form, name)).flatMap((name) => replacedFields[name]);
  for (const edited of [...previousForm.elements].filter((field) => isEdited(field) && !skipped.includes(field.name))) {
    const control = edited.id ? byId(edited.id) : form.querySelector(`[name=events][value="${CSS.escape(edited.value)}"]`);
    if (!control) continue;
    Object.assign(control, { value: edited.value, checked: edited.checked });
    control.closest("details")?.setAttribute("open", "");
    if (edited.name.startsWith("retry.")) htmx.trigger(byId("retry-summary"), "retry-changed");
  }
}

async function readCertificateFiles(picker) {
  const texts = await Promise.all([...picker.files].map((file) => file.slice(0, 64 * 1024).text()));
  const field = byId("client_certificate");
  field.value = texts.join("\n");
  field.dispatchEvent(new Event("input", { bubbles: true }));
  picker.value = "";
}

// The conflict notice gets the focus, not its button, which a second Enter would press.
function findNextFocus({ hx }, previousId) {
  const outcome = hx?.retarget === "#editor" && (document.querySelector("#receiver-poll-token .copy, #receiver-secret .copy, #receiver-response:has(*)") ?? byId("send-test"));
  return outcome || document.querySelector("#save-problem:not(:empty)") || (document.activeElement === document.body && (byId(previousId) ?? byId("save-receiver")));
}

function addEditorListeners(editor) {
  let focusedId;
  let currentForm;
  // A swap that removes the source of a request replaces ctx.sourceElement by the target.
  const sourceIds = new WeakMap();
  const isSubmitRequest = ({ detail }) => ["receiver-form", "try-filter"].includes(sourceIds.get(detail.ctx));

  document.addEventListener("htmx:after:swap", ({ detail: { ctx } }) => {
    const [form, sourceId] = [byId("receiver-form"), sourceIds.get(ctx)];
    if (sourceId === "discard-edits") {
      byId("editor-panel").focus({ preventScroll: true });
      for (const id of ["receivers", "receiver-controls"]) reloadRegion(byId(id));
    }
    if (!form || isTracked(form)) return;
    trackEdits(form);
    if (sourceId === "receiver-choices") copyEdits(currentForm, form);
    else form.querySelector("[name=kind]:checked")?.focus({ preventScroll: true });
    currentForm = form;
    updateHints(form);
    updatePreview(form, { delayMs: 0 });
  });
  editor.addEventListener("input", ({ target }) => {
    if (target.form?.id !== "receiver-form") return;
    if (target.type === "file") return readCertificateFiles(target);
    if (target.matches("[aria-invalid]")) clearFieldErrors(target.closest(".field"));
    updateHints(target.form);
    if (/^(template|method|content_type|events|batch)/.test(target.name)) updatePreview(target.form);
    if (target.name.startsWith("retry.")) htmx.trigger(byId("retry-summary"), "retry-changed");
  });
  editor.addEventListener("click", ({ target }) => target.id === "choose-certificate" && byId("certificate-files").click());
  editor.addEventListener("htmx:before:request", (event) => {
    sourceIds.set(event.detail.ctx, event.target.id);
    if (!isSubmitRequest(event)) return;
    focusedId = document.activeElement.id;
    const isSave = event.target.id === "receiver-form";
    clearFieldErrors(isSave ? event.target : byId("filter").closest(".field"));
    if (isSave) byId("save-problem").replaceChildren();
  });
  // Disabling the form removes the focus. Restore it after htmx has enabled the form again.
  document.addEventListener("htmx:finally:request", (event) => isSubmitRequest(event) && queueMicrotask(() => {
    const form = byId("receiver-form");
    if (!form) return;
    // The token field, if there is one, holds the Authorization header.
    const invalidField = placeFieldErrors(form, (name) => byId(name) ?? (name === "headers" ? byId("token") : null));
    updateHints(form);
    const next = invalidField ?? findNextFocus(event.detail.ctx, focusedId);
    if (next) next.focus();
  }));
}

if (byId("webhooks")) addEditorListeners(byId("editor"));
