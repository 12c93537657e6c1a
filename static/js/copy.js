// Copy buttons.
import { showFlash } from "./status.js";
import { translate } from "./translate.js";

// The clipboard API exists only on HTTPS and on localhost, and a frame may lack the permission to use it.
async function copyText(text) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    copyByCommand(text);
  }
}

function copyByCommand(text) {
  document.addEventListener("copy", (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  }, { once: true });
  if (!document.execCommand("copy")) throw new Error("copying was refused");
}

async function fetchText(source) {
  const response = await fetch(source, { redirect: "error" });
  if (!response.ok) throw new Error(`GET ${source} returned ${response.status}`);
  return response.text();
}

// Safari allows copying only during the click, so the clipboard gets a promise of the text.
async function copyResponse(source) {
  const text = fetchText(source);
  try {
    await navigator.clipboard.write([new ClipboardItem({ "text/plain": text })]);
  } catch {
    await copyText(await text);
  }
}

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("button.copy, [data-copy-from]");
  if (!button) return;
  try {
    await (button.dataset.copyFrom ? copyResponse(button.dataset.copyFrom) : copyText(JSON.parse(button.dataset.text)));
  } catch {
    if (button.dataset.copyFrom) return showFlash(translate("Nothing was copied. Reload the page and try again."), { failure: true });
    return showFlash(translate("The browser refused to copy. Select the text and copy it yourself."), { failure: true });
  }
  showFlash(translate("Copied."));
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), 1500);
});
