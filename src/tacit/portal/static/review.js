// Moves through the queue without reloading it, so that the selection stays.
import { restoreDrafts } from "./drafts.js";
import { isShortcut } from "./portal.js";

const queue = document.querySelector("#queue");
const links = [...document.querySelectorAll("#queue li a")];
const boxes = [...document.querySelectorAll("#queue [name=fact]")];
const all = document.querySelector("#select-all");
const current = () => links.findIndex((link) => link.hasAttribute("aria-current"));
let loading;

// True if no wording or filing was typed outside `sent`, or the reviewer lets it go.
function mayLeave(sent) {
  const typed = [...document.querySelectorAll("#detail textarea")].some((each) => each.form !== sent && each.value !== each.defaultValue);
  return !typed || confirm("Your edit to this fact is not saved. Go on without it?");
}

async function open(link) {
  if (!mayLeave()) return;
  links[current()]?.removeAttribute("aria-current");
  link.setAttribute("aria-current", "true");
  link.focus();
  // While it is busy, no key decides on the fact that is still shown.
  document.querySelector("#detail").setAttribute("aria-busy", "true");
  loading?.abort();
  loading = new AbortController();
  try {
    const reply = await fetch(link.href, { signal: loading.signal });
    const detail = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("#detail");
    if (!detail) return location.assign(link.href);
    document.querySelector("#detail").replaceWith(detail);
    restoreDrafts(detail);
    history.replaceState(null, "", link.href);
  } catch (error) {
    if (error.name !== "AbortError") location.assign(link.href);
  }
}

function showSelection() {
  const count = boxes.filter((box) => box.checked).length;
  all.checked = count > 0 && count === boxes.length;
  all.indeterminate = count > 0 && !all.checked;
  document.querySelector("#selected").textContent = count ? `${count} selected` : "All";
  for (const button of queue.querySelectorAll(".bulk button")) button.disabled = !count;
}

queue?.addEventListener("click", (event) => {
  const link = event.target.closest("li a");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    open(link);
  }
});

queue?.addEventListener("change", (event) => {
  if (event.target === all) for (const box of boxes) box.checked = all.checked;
  showSelection();
});

// A destination that was typed goes with the decision. If that changes the preview, the server shows it first.
function takeDestination(form) {
  const typed = new FormData(document.querySelector("#destination"));
  for (const field of form.querySelectorAll("[data-destination]")) field.value = typed.get(field.name) ?? "";
}

document.addEventListener(
  "submit",
  (event) => {
    if (!mayLeave(event.target)) event.preventDefault();
    else if (event.target.querySelector("[data-destination]")) takeDestination(event.target);
  },
  { capture: true },
);

document.addEventListener("keydown", (event) => {
  if (!isShortcut(event)) return;
  const step = { j: 1, k: -1 }[event.key];
  if (step && links[current() + step]) open(links[current() + step]);
  if (event.key === "x") boxes[current()]?.click();
});

if (all) showSelection();
links[current()]?.scrollIntoView({ block: "nearest" });
