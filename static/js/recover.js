// Shows a recovery's period in the browser's time zone.
const format = new Intl.DateTimeFormat(document.documentElement.lang, { dateStyle: "medium", timeStyle: "short" });

function showExactTimes() {
  for (const time of document.querySelectorAll("time.exact")) time.textContent = format.format(new Date(time.dateTime));
}
document.addEventListener("htmx:after:swap", showExactTimes);
showExactTimes();
