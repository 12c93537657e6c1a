// Behaviour shared by all pages.

// Submit a portal link automatically, but not while the page is prerendered or in a background tab.
const portalForm = document.querySelector("form[data-submit-when-seen]");
function submitIfVisible() {
  if (document.visibilityState === "visible" && !document.prerendering) portalForm.requestSubmit();
}
if (portalForm) {
  document.addEventListener("visibilitychange", submitIfVisible);
  document.addEventListener("prerenderingchange", submitIfVisible);
  submitIfVisible();
}

// Scroll the current item into view when the navigation overflows horizontally.
const current = document.querySelector(".navigation [aria-current]");
if (current) current.parentElement.scrollLeft = current.offsetLeft - (innerWidth - current.offsetWidth) / 2;
