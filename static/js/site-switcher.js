// The site switcher's keys: the arrows move through the matches, and Enter in the search field opens the first.

function addSwitcherListeners(switcher) {
  const search = switcher.querySelector("input");
  const listLinks = () => [...switcher.querySelectorAll("a")];
  // listedSearch is the text that the links match. Enter waits for it to equal the field's value.
  let listedSearch;
  let isEnterPending = false;

  function openFirstMatch() {
    isEnterPending = listedSearch !== search.value;
    if (!isEnterPending) listLinks()[0]?.click();
  }

  search.addEventListener("input", () => (isEnterPending = false));
  search.addEventListener("htmx:after:swap", ({ detail: { ctx } }) => {
    listedSearch = new URL(ctx.request.action, location.href).searchParams.get(search.name);
    if (isEnterPending) openFirstMatch();
  });
  switcher.addEventListener("toggle", () => (isEnterPending &&= switcher.matches(":popover-open")));
  switcher.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "Enter" && event.target === search) return openFirstMatch();
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const controls = [search, ...listLinks()];
    controls.at((controls.indexOf(event.target) + step) % controls.length).focus();
  });
}

const switcher = document.getElementById("site-switcher");
if (switcher) addSwitcherListeners(switcher);
