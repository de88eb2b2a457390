// Sends chosen or dropped files in pieces, so that no size of file is held whole at either end.
"use strict";

const PIECE_BYTES = 8 << 20;

// As [name, file] pairs. A file in a dropped folder has its path for a name.
async function filesIn(entry) {
  if (entry.name.startsWith(".") || entry.name.startsWith("~$")) return [];
  if (entry.isFile) {
    return [[entry.fullPath.slice(1), await new Promise((yes, no) => entry.file(yes, no))]];
  }
  const [reader, found] = [entry.createReader(), []];
  for (;;) {
    const batch = await new Promise((yes, no) => reader.readEntries(yes, no));
    if (!batch.length) return found;
    for (const each of batch) found.push(...(await filesIn(each)));
  }
}

async function droppedFiles({ items, files }) {
  const entries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.length) return [...files].map((file) => [file.name, file]);
  return (await Promise.all(entries.map(filesIn))).flat();
}

async function checked(request) {
  const reply = await request;
  if (!reply.ok) throw new Error(await reply.text());
  return reply;
}

async function send(zone, files) {
  const bar = zone.querySelector("progress");
  Object.assign(bar, { hidden: false, value: 0 });
  bar.max = files.reduce((sum, [, file]) => sum + file.size, 1);
  const { dataset } = zone;
  dataset.draft ||= (await (await checked(fetch(dataset.begin, { method: "POST" }))).json()).draft;
  const address = (pattern) => new URL(pattern.replace("DRAFT", dataset.draft), location.href);
  for (const [name, file] of files) {
    showBusy(`Sending ${name}…`);
    let offset = 0;
    do {
      const [url, body] = [address(dataset.send), file.slice(offset, offset + PIECE_BYTES)];
      for (const pair of Object.entries({ name, offset, size: file.size })) url.searchParams.set(...pair);
      await checked(fetch(url, { method: "PUT", body }));
      offset += body.size;
      bar.value += body.size;
    } while (offset < file.size);
  }
  showBusy("Reading…");
  const next = address(dataset.next);
  next.searchParams.set("file", files[0][0].split("/")[0]);
  location.assign(next);
}

function takeFiles(zone) {
  const [input, notice] = [zone.querySelector("input"), zone.querySelector(".notice")];
  let isSending = false;
  async function take(pending) {
    if (isSending) return;
    isSending = true;
    notice.textContent = "";
    try {
      const files = await pending;
      if (files.length) await send(zone, files);
    } catch (error) {
      const isCut = error instanceof TypeError;
      notice.textContent = isCut ? "The file did not arrive. Is Muster still running?" : error.message;
      showBusy("");
    }
    zone.querySelector("progress").hidden = true;
    input.value = "";
    isSending = false;
  }
  const { draft } = zone.dataset; // Back must not add to the draft that this page last began
  addEventListener("pageshow", () => (zone.dataset.draft = draft));
  input.addEventListener("change", () => take([...input.files].map((file) => [file.name, file])));
  addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  addEventListener("dragleave", () => zone.classList.remove("over"));
  addEventListener("drop", (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    take(droppedFiles(event.dataTransfer));
  });
}

function showBusy(text) {
  document.getElementById("busy").textContent = text;
}

// Reading a large file takes a while, and the page that follows waits for it.
addEventListener("submit", ({ target }) => showBusy(target.dataset.busy ?? ""));
addEventListener("click", ({ target }) => target.matches("a[data-busy]") && showBusy(target.dataset.busy));
addEventListener("pageshow", () => showBusy(""));
if (document.getElementById("drop")) takeFiles(document.getElementById("drop"));
