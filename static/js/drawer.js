// Keeps the keyboard focus inside an open drawer.

const tabbableSelector = ':is(a[href], button, input, select, textarea, summary, [tabindex]):not(:disabled, [tabindex="-1"])';

document.addEventListener("keydown", (event) => {
  const drawer = event.key === "Tab" && document.querySelector(".drawer:not([hidden])");
  if (!drawer) return;
  const controls = [...drawer.querySelectorAll(tabbableSelector)].filter((control) => control.checkVisibility());
  const direction = event.shiftKey ? Node.DOCUMENT_POSITION_PRECEDING : Node.DOCUMENT_POSITION_FOLLOWING;
  const focused = document.activeElement;
  if (drawer.contains(focused) && controls.some((control) => focused.compareDocumentPosition(control) & direction)) return;
  event.preventDefault();
  controls.at(event.shiftKey ? -1 : 0).focus();
});
