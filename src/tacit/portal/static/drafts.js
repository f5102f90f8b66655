// Keeps what is typed into a form with `data-draft` through a reload, Back or a lapsed sign-in.
// A draft includes the hidden fields that say which version it started from, so it never passes for an edit of a newer
// one. The browser's own refilling leaves those out, which is why these forms switch it off.

const SENT = "sent-draft";
const keyOf = (form) => `draft ${document.body.dataset.user} ${form.dataset.draft}`;
const fieldsOf = (form) => [...form.querySelectorAll("textarea, select, input[name]:not([name=csrf])")];
const isTick = (field) => field.matches("[type=checkbox], [type=radio]");

function keep(form) {
  const entries = fieldsOf(form).filter((field) => !isTick(field) || field.checked).map((field) => [field.name, field.value]);
  try {
    sessionStorage.setItem(keyOf(form), JSON.stringify(entries));
  } catch {
    // The browser's storage is full; saving still works.
  }
}

function restore(form, entries) {
  const valueOf = (field) => entries.find(([name]) => name === field.name)?.[1] ?? field.value;
  const fields = fieldsOf(form);
  const retyped = fields.filter((field) => !isTick(field) && field.type !== "hidden" && valueOf(field) !== field.value);
  for (const field of fields) {
    if (isTick(field)) field.checked = entries.some(([name, value]) => name === field.name && value === field.value);
    else if (retyped.length) field.value = valueOf(field);
  }
  for (const field of retyped) {
    for (let at = field; (at = at.parentElement.closest("details")); ) at.open = true;
  }
  if (retyped.length) form.prepend(document.querySelector("#recovered").content.cloneNode(true));
}

export function restoreDrafts(root) {
  for (const form of root.querySelectorAll("form[data-draft]")) {
    const entries = JSON.parse(sessionStorage.getItem(keyOf(form)));
    if ("returned" in form.dataset) keep(form);
    else if (entries) restore(form, entries);
  }
}

const draftAround = (event) => event.target.closest("form[data-draft]");

for (const type of ["input", "change"]) document.addEventListener(type, (event) => draftAround(event) && keep(draftAround(event)));
document.addEventListener("submit", (event) => draftAround(event) && sessionStorage.setItem(SENT, keyOf(event.target)));
document.addEventListener("click", (event) => {
  if (!event.target.matches("[data-discard]")) return;
  sessionStorage.removeItem(keyOf(draftAround(event)));
  if (!event.target.href) location.reload();
});

// A draft lasts until the server has saved it, or sent it back.
if (document.querySelector("#notice, form[data-returned]")) sessionStorage.removeItem(sessionStorage.getItem(SENT));
sessionStorage.removeItem(SENT);
restoreDrafts(document);
