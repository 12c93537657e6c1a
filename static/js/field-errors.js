// Marks a form's invalid fields, and opens each disclosure that contains one.

function revealInvalidFields() {
  for (const disclosure of document.querySelectorAll("details:not([open]):has([aria-invalid=true])")) disclosure.open = true;
}

// placeFieldErrors moves each error of a response next to the control that findControl returns for its field name.
// It returns the first of those controls in the form, or null.
export function placeFieldErrors(form, findControl) {
  const errors = [...form.querySelectorAll(":not(.field) > .field-error[data-field]")];
  const controls = errors.map((error) => {
    const control = findControl(error.dataset.field);
    if (!control) return null;
    // Only the first error of a control is shown.
    if (control.ariaInvalid) error.remove();
    else control.after(Object.assign(error, { id: `${control.id}-error`, role: "alert" }));
    control.ariaInvalid = "true";
    control.setAttribute("aria-errormessage", `${control.id}-error`);
    return control;
  });
  revealInvalidFields();
  return [...form.elements].find((control) => controls.includes(control)) ?? null;
}

export function clearFieldErrors(container) {
  for (const control of container.querySelectorAll("[aria-errormessage]")) {
    document.getElementById(control.getAttribute("aria-errormessage")).remove();
    control.removeAttribute("aria-invalid");
    control.removeAttribute("aria-errormessage");
  }
}

revealInvalidFields();
document.addEventListener("htmx:after:swap", ({ detail: { ctx } }) => ctx.response?.status === 422 && revealInvalidFields());
