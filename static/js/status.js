// The status line, which screen readers announce.

const region = document.getElementById("status");
let timer;

// showFlash shows content, a string or a node, for 5 seconds, or for 15 if failure is true.
export function showFlash(content, { failure = false } = {}) {
  const message = document.createElement("div");
  message.classList.toggle("failure", failure);
  message.append(content);
  region.replaceChildren(message);
  clearTimeout(timer);
  timer = setTimeout(() => region.replaceChildren(), failure ? 15000 : 5000);
}

// The server sends a flash message in data-message after a redirect, or in a header of an htmx response.
if (region.dataset.message) showFlash(region.dataset.message);

document.addEventListener("htmx:after:request", ({ detail: { ctx } }) => {
  const message = ctx.response.headers.get("Postern-Status");
  if (message) showFlash(decodeURIComponent(message));
});
