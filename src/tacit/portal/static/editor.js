// The page editor: a live preview, and completion of links.
import "./drafts.js";

const form = document.querySelector("#editor");
const body = document.querySelector("#body");
const list = document.querySelector("#completions");
let offered = [];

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
  offered = offers;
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

body.addEventListener("input", () => {
  // Until the server answers, only the offers that still fit can be picked.
  const typed = openLink()?.[1].trim().toLowerCase();
  offer(typed === undefined ? [] : offered.filter(({ text, label }) => `${text} ${label}`.toLowerCase().includes(typed)));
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

if (body.value !== body.defaultValue) preview();
