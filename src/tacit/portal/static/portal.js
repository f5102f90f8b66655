// Keyboard shortcuts and confirmations. An element names its key in `data-key`; "g p" is g, then p.
import "./drafts.js";

const keysOff = document.querySelector("#keys-off");
let prefix = "";

export function isShortcut(event) {
  const typing = event.target.matches("textarea, select, input:not([type=checkbox], [type=radio])");
  return !(typing || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented || keysOff?.checked);
}

function press(element) {
  if (element.matches("textarea, [type=search]")) element.focus();
  else element.click();
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.form) {
    event.preventDefault();
    // Sending by a button keeps its value and its confirmation.
    const { form, type } = event.target;
    form.requestSubmit(type === "submit" ? event.target : form.querySelector("button:not([type=button])"));
  } else if (event.key === "Escape" && !event.defaultPrevented) {
    event.target.closest(".panel")?.removeAttribute("open");
    event.target.blur();
  } else if (isShortcut(event) && event.key.length === 1 && !event.repeat) {
    const keys = prefix + event.key;
    prefix = keys === "g" ? "g " : "";
    const element = document.querySelector(`[data-key="${CSS.escape(keys)}"]`);
    if (element && !element.closest("[aria-busy=true]")) {
      event.preventDefault();
      press(element);
    }
  }
});

document.addEventListener("click", (event) => {
  const details = event.target.closest("summary")?.parentElement;
  const field = details?.querySelector("textarea, input:not([type=hidden])");
  if (field && !details.open) {
    event.preventDefault();
    details.open = true;
    field.focus();
  }
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  const question = event.submitter?.dataset.confirm;
  if (event.defaultPrevented || form.ariaBusy || (question && !confirm(question))) return event.preventDefault();
  // A double click would send it twice, and show the second one's refusal.
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), 3000);
  if (form.matches(".me")) sessionStorage.clear();
});

if (keysOff) {
  keysOff.checked = localStorage.getItem("keys-off") === "true";
  keysOff.addEventListener("change", () => localStorage.setItem("keys-off", keysOff.checked));
}

// The reply to a form becomes a plain entry of the history, so that Back and reload never send the form again.
// The key of a sign-in link that was refused leaves the history too.
if ("posted" in document.body.dataset) {
  const here = new URL(location);
  if (here.searchParams.has("token")) here.searchParams.delete("token");
  history.replaceState(null, "", here);
}
// A page that the browser kept in memory may show what has since changed, or someone who has signed out.
addEventListener("pageshow", (event) => event.persisted && location.reload());

document.querySelector(".side nav [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
