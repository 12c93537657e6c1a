// A bound of a period is entered as a date and an optional time, and submitted in one hidden input.

const getInputs = (field) => ["hidden", "date", "time"].map((type) => field.querySelector(`input[type=${type}]`));

// showPeriodBound copies the value of the hidden input bound to its date and time inputs.
export function showPeriodBound(bound) {
  const [, date, time] = getInputs(bound.closest(".period-bound"));
  const [dateText, timeText = ""] = bound.value.split("T");
  // Assigning an equal value would reset a partly typed one.
  if (date.value !== dateText) date.value = dateText;
  if (time.value !== timeText) time.value = timeText;
}

const formatToday = () => new Date(Date.now() - new Date().getTimezoneOffset() * 60000).toISOString().slice(0, 10);

// Capturing updates the hidden input before a form's own listener reads it.
document.addEventListener("input", ({ target }) => {
  const field = target.closest(".period-bound");
  if (!field) return;
  const [bound, date, time] = getInputs(field);
  if (target === time && time.value && !date.value) date.value = formatToday();
  bound.value = date.value && time.value ? `${date.value}T${time.value}` : date.value;
}, { capture: true });

// Times are entered in the browser's time zone, unless the URL specifies another.
const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
for (const input of document.querySelectorAll('input[name="zone"][value=""]')) {
  input.value = timeZone;
  input.form.querySelector("[data-zone]").textContent = timeZone;
}
