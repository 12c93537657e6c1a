// Selecting dead letters.
import { translate } from "./translate.js";

const listCheckboxes = () => [...document.querySelectorAll('.letters [name="id"]')];

// The export links name the checked rows. Without any, they export all that match the filter.
function updateExportLinks() {
  for (const link of document.querySelectorAll("#export-menu a")) {
    const query = new URLSearchParams(link.search);
    query.delete("id");
    for (const box of listCheckboxes()) if (box.checked) query.append("id", box.value);
    link.search = query;
  }
}

function showSelection() {
  const selectAll = document.getElementById("select-page");
  if (!selectAll) return;
  updateExportLinks();
  const checkedCount = listCheckboxes().filter((box) => box.checked).length;
  selectAll.checked = checkedCount === listCheckboxes().length;
  selectAll.indeterminate = checkedCount > 0 && !selectAll.checked;
  document.getElementById("selected-count").textContent = translate("%s selected", checkedCount);
}

document.addEventListener("change", ({ target }) => {
  if (target.id === "select-page") for (const box of listCheckboxes()) box.checked = target.checked;
  showSelection();
});
document.addEventListener("htmx:after:swap", showSelection);
addEventListener("pageshow", showSelection); // back navigation restores the checkboxes
