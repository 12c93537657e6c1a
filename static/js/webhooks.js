// The Outbound webhook page. The URL query holds all state, and each region loads from its own parameters.
// Only a change of "edit" reloads the editor, so other changes preserve unsaved edits. Each change by the user is
// a history entry.
import { showPeriodBound } from "./period.js";
import { reloadRegion } from "./refresh.js";
import { showFlash } from "./status.js";
import { translate } from "./translate.js";
import { hasEdits } from "./unsaved.js";

const filters = ["receiver", "state", "event", "id", "since", "until", "data_field", "data_value"];
const regions = {
  receivers: ["find", "page", "edit"],
  editor: ["edit"],
  history: [...filters, "zone", "cursor", "delivery"],
  delivery: ["delivery"],
};
// A panel is shown while its parameter is set.
const panels = { editor: "edit", delivery: "delivery" };

const byId = (id) => document.getElementById(id);
const openers = {};
// query is the state that the page shows. It differs from the URL only during a popstate event.
let query = new URLSearchParams(location.search);
let debounceTimer;

function reloadRegions(...ids) {
  for (const id of ids) reloadRegion(byId(id));
}

function mergeQuery(changes) {
  const next = new URLSearchParams(query);
  for (const [name, value] of Object.entries(changes)) value ? next.set(name, value) : next.delete(name);
  return next;
}

const listChangedParameters = (next) => [...new Set([...query.keys(), ...next.keys()])].filter((name) => (query.get(name) ?? "") !== (next.get(name) ?? ""));

// setQuery stores next in a new history entry, or in the current one. typedField is the field that produced it.
function setQuery(next, { replace = false, typedField } = {}) {
  query = next;
  history[replace ? "replaceState" : "pushState"]({ typedField }, "", next.size ? `?${next}` : location.pathname);
  byId("clear-filters").hidden = !filters.some((name) => next.has(name));
}

function confirmEditorChange(changed) {
  if (!changed.includes("edit")) return true;
  if (byId("receiver-fields")?.disabled) {
    showFlash(translate("Wait until the receiver is saved."));
    return false;
  }
  return !hasEdits(byId("receiver-form")) || confirm(translate("Discard your unsaved edits to this receiver?"));
}

// showChanges updates the panels and regions that depend on the parameters changed.
function showChanges(changed) {
  for (const [region, parameter] of Object.entries(panels)) {
    if (changed.includes(parameter)) resetPanel(region, query.has(parameter));
  }
  reloadRegions(...Object.keys(regions).filter((region) => regions[region].some((name) => changed.includes(name))));
}

// navigate applies changes to the query. Consecutive changes from one typedField share a history entry.
function navigate(changes, { replace = false, typedField } = {}) {
  const requested = listChangedParameters(mergeQuery(changes));
  if (!confirmEditorChange(requested)) return;
  if (requested.some((name) => filters.includes(name))) changes.cursor = "";
  if (requested.includes("find")) changes.page = "";
  const next = mergeQuery(changes);
  const changed = listChangedParameters(next);
  if (changed.length > 0) setQuery(next, { replace: replace || (typedField !== undefined && typedField === history.state?.typedField), typedField });
  showChanges(changed);
  for (const [region, parameter] of Object.entries(panels)) {
    if (parameter in changes) focusPanel(region, { preventScroll: false });
  }
}

// The browser restores the scroll position of the history entry.
function handlePopState() {
  clearTimeout(debounceTimer);
  const next = new URLSearchParams(location.search);
  const changed = listChangedParameters(next);
  if (!confirmEditorChange(changed)) return setQuery(query);
  setQuery(next, { replace: true });
  showFilters();
  showChanges(changed);
  for (const [region, parameter] of Object.entries(panels)) {
    if (changed.includes(parameter)) focusPanel(region, { preventScroll: true });
  }
}

function resetPanel(region, isOpen) {
  const panel = byId(`${region}-panel`);
  if (isOpen && !panel.contains(document.activeElement)) openers[region] = document.activeElement;
  byId(region).dispatchEvent(new Event("htmx:abort"));
  byId(region).replaceChildren(byId("loading-placeholder").content.cloneNode(true));
  panel.querySelector(".region-failure").hidden = true;
  panel.hidden = !isOpen;
}

// focusPanel focuses an open panel, or the control that opened a closed one.
function focusPanel(region, options) {
  const panel = byId(`${region}-panel`);
  const hasOpener = openers[region]?.isConnected && openers[region] !== document.body;
  if (panel.hidden) return (hasOpener ? openers[region] : byId(region === "editor" ? "receivers-title" : "history-panel")).focus(options);
  panel.focus(options);
  if (region === "editor" && !options.preventScroll) revealPanel(panel);
}

// The regions above and inside a panel change its position as they load. revealPanel keeps it in the upper half of the
// viewport until they have loaded, or until the page is scrolled.
let revealed;
function revealPanel(panel) {
  const { top } = panel.getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) panel.scrollIntoView();
  revealed = { panel, scrollY };
}

function continueReveal() {
  if (revealed?.scrollY === scrollY) revealPanel(revealed.panel);
  if (!byId("webhooks").querySelector(".htmx-request")) revealed = null;
}

// readPeriod returns the period as its fields show it. The server converts between zones: see period.js.
function readPeriod() {
  const { since, until, zone } = byId("history-filters").elements;
  return { since: since.value, until: until.value, zone: since.value || until.value ? zone.value : "" };
}

function showFilters(names = [...filters, "find"]) {
  for (const name of names) {
    const [field, value] = [byId(name), query.get(name) ?? ""];
    field.value = value;
    if (name === "receiver" && field.value !== value) field.add(new Option(translate("One receiver"), value, true, true));
    if (field.closest(".period-bound")) showPeriodBound(field);
  }
}

function applyFilters(event) {
  if (event.type === "submit") event.preventDefault();
  clearTimeout(debounceTimer);
  const readFields = () => Object.fromEntries([...filters, "find"].map((name) => [name, byId(name).value.trim()]));
  const typedField = event.target.matches("input") ? event.target.id : undefined;
  debounceTimer = setTimeout(() => navigate({ ...readFields(), ...readPeriod() }, { typedField }), typedField ? 300 : 0);
}

function followLink(event) {
  const link = event.target.closest('a[href^="?"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const changes = Object.fromEntries(new URLSearchParams(link.search));
  navigate(changes);
  showFilters([...filters, "find"].filter((name) => name in changes));
  if (link.id === "clear-filters") byId("receiver").focus();
  const shown = byId(link.dataset.show);
  shown?.focus({ preventScroll: true });
  shown?.scrollIntoView();
}

function addParameters(event) {
  const { sourceElement: region, request } = event.detail.ctx;
  if (!Object.hasOwn(regions, region.id)) return;
  if (region.id in panels && !query.get(panels[region.id])) return event.preventDefault();
  request.action = `${region.getAttribute("hx-get")}?${new URLSearchParams([...query].filter(([name]) => regions[region.id].includes(name)))}`;
}

function handleResponse({ detail: { ctx: { request, response, sourceElement: source, hx } } }) {
  queueMicrotask(continueReveal); // after htmx has removed the class htmx-request
  if (request.method !== "POST" || !response || source.id === "try-filter") return;
  // A saved new receiver replaces "edit=new", so that Back does not reopen an empty form.
  if (hx.retarget === "#editor" && byId("receiver-editor")) setQuery(mergeQuery({ edit: byId("receiver-editor").dataset.receiver }), { replace: true });
  for (const id of ["receivers", "receiver-controls", "history", "delivery"]) reloadRegion(byId(id), { isBackground: true });
}

// Reload the filter's options when the receiver list changes, unless the select has the focus.
let listedNames;
function syncReceiverFilter({ target }) {
  if (target.id === "receiver") return showFilters(["receiver"]); // the filter may have changed meanwhile
  if (target.id !== "receivers" || document.activeElement.id === "receiver") return;
  const names = [...target.querySelectorAll(".name a")].map((link) => link.id + link.title).join();
  if (names !== listedNames) reloadRegion(byId("receiver"), { isBackground: true });
  listedNames = names;
}

function initPage(page) {
  page.addEventListener("htmx:config:request", addParameters);
  page.addEventListener("htmx:after:swap", syncReceiverFilter);
  // When Newer reaches the first page, drop the cursor, so that a refresh adds new deliveries.
  page.addEventListener("htmx:after:swap", ({ target }) => {
    if (target.id === "history" && target.querySelector("[data-first-page]")) setQuery(mergeQuery({ cursor: "" }), { replace: true });
  });
  // htmx dispatches the events of a removed source on document.
  document.addEventListener("htmx:finally:request", handleResponse);
  document.addEventListener("receiver-deleted", () => {
    byId("receiver-form")?.remove();
    openers.editor = null;
    navigate({ edit: "" }, { replace: true });
  });
  page.addEventListener("click", followLink);
  page.addEventListener("click", ({ target }) => {
    if (target.id === "reload-history") reloadRegions("history");
  });
  document.addEventListener("keydown", ({ key }) => {
    if (key === "Escape" && query.has("delivery") && !document.querySelector(":popover-open")) navigate({ delivery: "" });
  });
  addEventListener("popstate", handlePopState);
  for (const type of ["input", "submit"]) byId("history-filters").addEventListener(type, applyFilters);
  byId("find").addEventListener("input", applyFilters);
  // A link may give a time with an offset, which a field cannot show. An invalid time stays, and is reported.
  setQuery(mergeQuery(readPeriod().zone ? readPeriod() : {}), { replace: true });
  showFilters();
  if (query.get("delivery")) byId("delivery-panel").focus();
  else if (query.get("edit")) focusPanel("editor", { preventScroll: false });
  else if (filters.some((name) => query.has(name))) revealPanel(byId("history-panel"));
}

if (byId("webhooks")) initPage(byId("webhooks"));
