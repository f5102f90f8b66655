// The page editor: a live preview, completion of links, and a draft that outlives a reload or a lapsed sign-in.

const form = document.querySelector("#editor");
const body = document.querySelector("#body");
const list = document.querySelector("#completions");
const draftKey = `draft ${form.action}${location.search}`;
const fields = [...form.querySelectorAll("textarea, input:not([name=csrf], [type=checkbox])")];

// Runs `task` once typing pauses, and cancels the run before it.
function afterPause(milliseconds, task) {
  let timer, running;
  return () => {
    clearTimeout(timer);
    running?.abort();
    running = new AbortController();
    const { signal } = running;
    timer = setTimeout(() => task(signal).catch((error) => signal.aborted || console.warn(error)), milliseconds);
  };
}

const preview = afterPause(250, async (signal) => {
  const sent = new URLSearchParams({ csrf: form.elements.csrf.value, body: body.value });
  const reply = await fetch("/portal/editor/preview", { method: "POST", body: sent, signal });
  if (reply.ok) document.querySelector("#preview").innerHTML = await reply.text();
});

const openLink = () => /\[\[([^[\]\n]{0,80})$/.exec(body.value.slice(0, body.selectionStart));

const complete = afterPause(100, async (signal) => {
  const typed = openLink();
  const reply = typed && (await fetch(`/portal/editor/links?${new URLSearchParams({ q: typed[1] })}`, { signal }));
  offer(reply?.ok ? await reply.json() : []);
});

function offer(offers) {
  list.replaceChildren(
    ...offers.map(({ text, label, kind }, at) => {
      const item = Object.assign(document.createElement("li"), { id: `offer-${at}`, role: "option", textContent: label });
      Object.assign(item.dataset, { text, kind });
      return item;
    }),
  );
  list.hidden = !offers.length;
  if (offers.length) list.style.top = `${belowCaret()}px`;
  highlight(list.firstChild);
}

function belowCaret() {
  const copy = Object.assign(document.createElement("div"), { className: "caret-finder" });
  copy.textContent = body.value.slice(0, body.selectionStart);
  copy.style.width = `${body.clientWidth}px`;
  list.before(copy);
  const top = body.offsetTop + copy.offsetHeight - body.scrollTop;
  copy.remove();
  return top;
}

function highlight(item) {
  for (const each of list.children) each.ariaSelected = each === item;
  if (item) body.setAttribute("aria-activedescendant", item.id);
  else body.removeAttribute("aria-activedescendant");
}

function accept(item) {
  const typed = openLink();
  if (typed) {
    const closed = body.value.startsWith("]]", body.selectionStart);
    body.setRangeText(item.dataset.text, typed.index, body.selectionStart + (closed ? 2 : 0), "end");
    body.dispatchEvent(new Event("input", { bubbles: true }));
  }
  offer([]);
}

function keepDraft() {
  try {
    sessionStorage.setItem(draftKey, JSON.stringify(fields.map((field) => field.value)));
  } catch {
    // The browser's storage is full or switched off; saving still works.
  }
}

body.addEventListener("input", () => {
  preview();
  complete();
});

body.addEventListener("keydown", (event) => {
  const item = list.querySelector("[aria-selected=true]");
  const action = {
    ArrowDown: () => highlight(item.nextSibling ?? list.firstChild),
    ArrowUp: () => highlight(item.previousSibling ?? list.lastChild),
    Enter: () => accept(item),
    Tab: () => accept(item),
    Escape: () => offer([]),
  }[event.key];
  if (item && action) {
    event.preventDefault();
    action();
  }
});

list.addEventListener("mousedown", (event) => {
  event.preventDefault();
  if (event.target.dataset.text) accept(event.target);
});
body.addEventListener("blur", () => offer([]));
form.addEventListener("input", keepDraft);
form.addEventListener("submit", () => sessionStorage.setItem("sent-draft", draftKey));
document.querySelector("#cancel").addEventListener("click", () => sessionStorage.removeItem(draftKey));

const draft = JSON.parse(sessionStorage.getItem(draftKey));
if ("returned" in form.dataset) {
  keepDraft();
} else if (draft) {
  fields.forEach((field, at) => (field.value = draft[at]));
  document.querySelector("#recovered").hidden = false;
  preview();
}
