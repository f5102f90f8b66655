// Each run stays with its entry in the history, so that Back shows it without running it again.
import "./portal.js";

const form = document.querySelector("#playground");
const results = document.querySelector("#results");
const signIn = form.elements.csrf.value;
const keep = () => history.replaceState({ signIn, fields: [...new FormData(form)], html: results.innerHTML }, "");

if ("posted" in document.body.dataset) {
  keep();
} else if (history.state?.signIn === signIn) {
  for (const [name, value] of history.state.fields) form.elements[name].value = value;
  results.innerHTML = history.state.html;
}
form.addEventListener("input", keep);
