// Fills a form's lists with the columns of its files. All text goes in as text nodes.
"use strict";

const MOST_BOXES = 300; // in a picker; typing finds the others

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function checkbox(properties, text) {
  const box = element("input", { type: "checkbox", ...properties });
  return element("label", { className: "choice" }, box, text);
}

function fillSelect(select, columns) {
  const names = columns.map((column) => column.name);
  let [value, ticked] = [select.value, []];
  if ("mark" in select.dataset) {
    ticked = [...labelsOf(select).querySelectorAll(":checked")].map((box) => box.value);
    if (!names.includes(value) && value.includes("=")) {
      const at = value.indexOf("=");
      const given = value.slice(at + 1);
      value = value.slice(0, at);
      const isOne = columns.find((column) => column.name === value)?.labels.includes(given);
      ticked = isOne ? [given] : given.split(",");
    }
  }
  const options = names.map((name) => new Option(name, name));
  if (value && !names.includes(value)) options.push(new Option(value, value));
  select.replaceChildren(select.options[0], ...options);
  select.value = value;
  if ("mark" in select.dataset) fillLabels(select, columns, ticked);
}

function labelsOf(select) {
  return select.parentElement.querySelector(".labels");
}

function fillLabels(select, columns, ticked) {
  const known = columns.find((column) => column.name === select.value)?.labels ?? [];
  const boxes = [...new Set([...known, ...ticked])].map((value) =>
    checkbox({ name: `${select.name}.is`, value, checked: ticked.includes(value) }, value));
  labelsOf(select).lastElementChild.replaceChildren(...boxes);
  labelsOf(select).hidden = !boxes.length;
}

// A picker's choices are its hidden inputs, in the order of ticking, which some options need.
function chosenIn(picker) {
  return [...picker.querySelectorAll("[type=hidden]")];
}

function fillPicker(picker, columns) {
  const typed = picker.querySelector("[type=search]").value.trim();
  const chosen = chosenIn(picker).map((input) => input.value);
  const all = new Set([...columns.map((column) => column.name), ...chosen]);
  const found = [...all].filter((name) => name.toLowerCase().includes(typed.toLowerCase()));
  if (typed && !found.length) found.push(typed);
  const shown = found.filter((name, place) => place < MOST_BOXES || chosen.includes(name));
  const boxes = shown.map((value) => checkbox({ value, checked: chosen.includes(value) }, value));
  if (shown.length < found.length) {
    boxes.push(element("p", { className: "soft" }, `Type to find ${found.length - shown.length} more.`));
  }
  picker.querySelector(".boxes").replaceChildren(...boxes);
}

function pick(picker, { value, checked }) {
  chosenIn(picker).find((input) => input.value === value)?.remove();
  if (checked) picker.append(element("input", { type: "hidden", name: picker.dataset.key, value }));
  const names = chosenIn(picker).map((input) => input.value);
  picker.querySelector("summary").textContent = names.join(", ") || "None chosen";
}

function addEntry(button, number) {
  const template = button.previousElementSibling;
  const entry = template.content.firstElementChild.cloneNode(true);
  for (const node of entry.querySelectorAll("*")) {
    for (const each of node.attributes) {
      if (each.value.includes("NUMBER")) each.value = each.value.replace("NUMBER", number);
    }
  }
  template.before(entry);
  entry.querySelector("input:not([type=hidden])").focus();
}

function runForm(form) {
  let columns = JSON.parse(form.dataset.columns);
  let [added, asked] = [0, 0];

  function fill() {
    for (const select of form.querySelectorAll("[data-column], [data-mark]")) fillSelect(select, columns);
    for (const picker of form.querySelectorAll(".picker[open]")) fillPicker(picker, columns);
    document.getElementById("columns").replaceChildren(...columns.map(({ name }) => new Option(name)));
  }

  async function refreshColumns() {
    const turn = ++asked;
    showBusy("Reading…");
    try {
      const body = new URLSearchParams(new FormData(form));
      const found = await (await checked(fetch(form.dataset.refresh, { method: "POST", body }))).json();
      if (turn !== asked) return;
      columns = found;
      fill();
      showBusy("");
    } catch (error) {
      showBusy(`The lists of columns are out of date: ${error.message}`);
    }
  }

  // DATA cannot be joined to itself, and a file that is given another part is no longer DATA.
  function keepFilesApart(changed) {
    const data = form.querySelector("#data");
    if (!data) return;
    const isTaken = changed && changed !== data && changed.matches("select") && changed.value === data.value;
    if (isTaken && !data.required) data.value = "";
    for (const box of form.querySelectorAll("[name=join]")) {
      box.parentElement.hidden = box.value === data.value;
      box.checked &&= box.value !== data.value;
    }
  }

  form.addEventListener("change", ({ target }) => {
    if (target.matches(".picker [type=checkbox]")) pick(target.closest(".picker"), target);
    if ("mark" in target.dataset) fillLabels(target, columns, []);
    if ("file" in target.dataset) keepFilesApart(target);
    if ("file" in target.dataset || form.dataset.layout.split(" ").includes(target.name)) refreshColumns();
  });
  form.addEventListener("input", ({ target }) => {
    if (target.matches(".picker [type=search]")) fillPicker(target.closest(".picker"), columns);
  });
  form.addEventListener("toggle", ({ target }) => {
    if (target.matches(".picker[open]")) fillPicker(target, columns);
  }, true);
  form.addEventListener("keydown", (event) => {
    const picker = event.target.closest(".picker");
    if (!picker || event.target.matches("summary")) return;
    if (event.key === "Enter") {
      event.preventDefault(); // it would run the job
      (event.target.type === "search" ? picker.querySelector("[type=checkbox]") : event.target)?.click();
    } else if (event.key === "Escape") {
      picker.open = false;
      picker.querySelector("summary").focus();
    }
  });
  form.addEventListener("click", ({ target }) => {
    if ("adds" in target.dataset) {
      addEntry(target, `new${++added}`);
      fill();
    } else if ("removes" in target.dataset) {
      target.closest("fieldset").querySelector(":scope > [data-adds]").focus();
      target.closest(".entry").remove();
    }
  });
  keepFilesApart();
  fill();
}

// A message links to a control, which may be folded away.
function showControl(name) {
  const control = document.getElementById(name);
  if (!control?.closest(".field")) return;
  const fold = control.closest("details");
  if (fold) fold.open = true;
  const inner = control.querySelector("summary, input:not([type=hidden]), button");
  (inner ?? control).focus({ preventScroll: true });
  control.scrollIntoView({ block: "center" });
}

if (document.querySelector("form#options")) runForm(document.querySelector("form#options"));
// After the browser's own jump, which would put the label out of sight.
addEventListener("load", () => setTimeout(showControl, 0, location.hash.slice(1)));
document.addEventListener("click", ({ target }) => {
  if (target.matches("a[href^='#']")) setTimeout(showControl, 0, target.hash.slice(1));
});
