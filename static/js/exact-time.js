// Shows the exact time, in the browser's time zone, while a time element has the focus. A tap gives it the focus too.
const format = new Intl.DateTimeFormat(document.documentElement.lang, { dateStyle: "medium", timeStyle: "long" });
const tooltip = Object.assign(document.createElement("div"), { id: "exact-time", role: "tooltip", popover: "manual" });
const margin = 6;

const formatTime = (time) => format.format(new Date(time.dateTime));

function updateTooltip() {
  const time = document.activeElement;
  if (!(time instanceof HTMLTimeElement)) return hideTooltip();
  tooltip.textContent = time.title = formatTime(time);
  if (!tooltip.isConnected) document.body.append(tooltip);
  tooltip.togglePopover(true);
  const { left, top, bottom } = time.getBoundingClientRect();
  const topIfAbove = top - tooltip.offsetHeight - margin;
  tooltip.style.top = `${topIfAbove >= 0 ? topIfAbove : bottom + margin}px`;
  tooltip.style.left = `${Math.max(margin, Math.min(left, document.documentElement.clientWidth - tooltip.offsetWidth - margin))}px`;
}

const hideTooltip = () => tooltip.remove();
const updateIfShown = () => tooltip.isConnected && updateTooltip();

document.addEventListener("focusin", updateTooltip);
document.addEventListener("focusout", hideTooltip);
document.addEventListener("scroll", updateIfShown, true);
document.addEventListener("htmx:after:swap", updateIfShown);
document.addEventListener("keydown", ({ key }) => key === "Escape" && hideTooltip());
document.addEventListener("mouseover", ({ target }) => {
  if (target instanceof HTMLTimeElement) target.title = formatTime(target);
});
