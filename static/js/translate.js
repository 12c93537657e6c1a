// The scripts' messages in the page's language. static.ScriptMessages collects each call's literal.
const translations = JSON.parse(document.getElementById("translations").textContent);

// translate replaces each %s in the translation of text with the next argument.
export function translate(text, ...args) {
  return (translations[text] ?? text).replaceAll("%s", () => args.shift());
}
