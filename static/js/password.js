// The checkbox that shows a password as it is typed.

const getPasswordInput = (checkbox) => document.getElementById(checkbox.dataset.showPassword);

document.addEventListener("change", ({ target }) => {
  if (target.dataset.showPassword) getPasswordInput(target).type = target.checked ? "text" : "password";
});

// A browser would store the value of a text input in its autofill history.
document.addEventListener("submit", ({ target }) => {
  for (const checkbox of target.querySelectorAll("[data-show-password]")) {
    checkbox.checked = false;
    getPasswordInput(checkbox).type = "password";
  }
});
