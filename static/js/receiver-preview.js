// The live preview of a template. It uses fetch, because every POST by htmx counts as a submission: it is dropped
// while another is pending, and reloads the page's regions.
import { translate } from "./translate.js";

const fieldPattern = /^(contract|template|template_secrets|method|content_type|events|batch\..*)$/;
let timer;
let controller;

async function loadPreview(form, preview, signal) {
  const body = new URLSearchParams([...new FormData(form)].filter(([name]) => fieldPattern.test(name)));
  const response = await fetch(preview.dataset.source, { method: "POST", headers: { "HX-Request": "true" }, body, signal });
  if (response.headers.has("Postern-Problem") || ![200, 422].includes(response.status)) throw new Error(`status ${response.status}`);
  preview.innerHTML = await response.text();
}

// updatePreview replaces any pending update. It does nothing if form has no preview.
export function updatePreview(form, { delayMs = 250 } = {}) {
  clearTimeout(timer);
  controller?.abort();
  const preview = form.querySelector("#preview");
  if (!preview) return;
  const { signal } = (controller = new AbortController());
  timer = setTimeout(async () => {
    // FormData omits the fields while a save has disabled them.
    if (form.querySelector("fieldset:disabled")) return updatePreview(form);
    try {
      await loadPreview(form, preview, signal);
    } catch {
      if (!signal.aborted) preview.replaceChildren(Object.assign(document.createElement("p"), { className: "hint", textContent: translate("The preview could not be loaded. It is tried again as you type.") }));
    }
  }, delayMs);
}
