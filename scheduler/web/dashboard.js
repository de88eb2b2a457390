// Keeps a page's #live part up to date. It fetches the same page, and changes only the nodes that
// differ, so that a click, a selection and the focus outlast a redraw.
"use strict";

const PATIENCE_MS = 4000; // then the page stops vouching for what it shows
const GIVE_UP_MS = 30000;

function localTimes(root) {
  const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
  const exact = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
  for (const time of root.querySelectorAll("time")) {
    time.textContent = (time.closest(".log") ? exact : format).format(new Date(time.dateTime));
  }
}

function isAlike(one, other) {
  return one.nodeName === other.nodeName && one.id === other.id;
}

// Changing the text that a selection starts or ends in would move that end.
function holdsSelection(text) {
  const { anchorNode, focusNode, isCollapsed } = getSelection();
  const isEnd = !isCollapsed && (text === anchorNode || text === focusNode);
  return isEnd && text.parentElement.matches(".ticks");
}

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data && !holdsSelection(old)) old.data = fresh.data;
    return;
  }
  if (old.hasAttribute("data-fixed")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  // No node is ever moved, since that would take its focus. Those with an id are the landmarks.
  const wanted = new Set([...fresh.children].map((child) => child.id));
  const present = new Set([...old.children].map((child) => child.id));
  let next = old.firstChild;
  const drop = () => {
    const spent = next;
    next = next.nextSibling;
    spent.remove();
  };
  for (const child of [...fresh.childNodes]) {
    while (next?.id && !wanted.has(next.id)) drop();
    if (child.id && present.has(child.id)) while (next && next.id !== child.id) drop();
    if (next && isAlike(next, child)) {
      morph(next, child);
      next = next.nextSibling;
    } else {
      old.insertBefore(child, next);
    }
  }
  while (next) drop();
}

let heardAt = new Date();
let isPressed = false;

function doubt(why) {
  const message = `${why} This page was last true at ${heardAt.toLocaleTimeString()}.`;
  const notice = document.getElementById("stale");
  if (notice.textContent !== message) notice.textContent = message;
  document.body.classList.add("stale");
  for (const state of document.querySelectorAll(".state[data-open]")) {
    state.className = "state unknown";
    state.textContent = "unknown";
  }
}

async function refresh(live) {
  const watch = setTimeout(doubt, PATIENCE_MS, "Muster is not answering.");
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(GIVE_UP_MS) });
    const text = await reply.text();
    if (!reply.ok) return doubt(text.trim().slice(0, 300));
    if (isPressed) return; // a row that moved now would take the click
    const page = new DOMParser().parseFromString(text, "text/html");
    localTimes(page);
    morph(live, page.getElementById("live"));
    document.title = page.title;
    heardAt = new Date();
    document.getElementById("stale").textContent = "";
    document.body.classList.remove("stale");
  } catch {
    doubt("Muster is not answering.");
  } finally {
    clearTimeout(watch);
  }
}

async function follow(live) {
  addEventListener("pointerdown", (event) => (isPressed = event.button === 0));
  for (const name of ["pointerup", "pointercancel", "blur"]) {
    addEventListener(name, () => (isPressed = false));
  }
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, 1000 * live.dataset.every));
    await refresh(live);
  }
}

addEventListener("click", ({ target }) => {
  const { opens, saves, as } = target.dataset ?? {};
  if (opens) document.getElementById(opens).showModal();
  if (saves) {
    const href = URL.createObjectURL(new Blob([document.getElementById(saves).textContent]));
    Object.assign(document.createElement("a"), { href, download: as }).click();
  }
});

localTimes(document);
if (document.getElementById("live")) follow(document.getElementById("live"));
