// Opens and closes the small forms, and ties each fact to the words that it was read from.
let quoted = "";

export function open(form, boxName) {
  form.hidden = false;
  document.getElementById(`${form.getAttribute("id")}-opener`).ariaExpanded = "true";
  const why = form.elements.why;
  if (quoted && !why.value && form.closest(".fact")) why.value = `“${quoted}”`;
  quoted = "";
  const box = boxName ? form.elements[boxName] : form.querySelector("input:not([type=hidden]), select");
  box.focus();
  box.select?.();
  // Enter presses the form's first button, unless it was opened to reject.
  delete form.dataset.enter;
}

export function close(form) {
  const opener = document.getElementById(`${form.getAttribute("id")}-opener`);
  form.hidden = true;
  opener.ariaExpanded = "false";
  (form.closest(".fact") ?? opener).focus();
}

function light(line) {
  const marks = [...document.querySelectorAll("mark")];
  const lit = marks.filter((mark) => mark.dataset.fields.split(" ").includes(line?.dataset.field));
  marks.forEach((mark) => mark.classList.toggle("lit", lit.includes(mark)));
  if (!lit.length) return;
  const prose = document.getElementById("prose");
  const below = lit[0].getBoundingClientRect().top - prose.getBoundingClientRect().top;
  if (below < 0 || below > prose.clientHeight - 30) prose.scrollBy(0, below - 60);
}

document.addEventListener("click", ({ target }) => {
  const opener = target.closest("button[aria-controls]");
  const form = opener && document.getElementById(opener.getAttribute("aria-controls"));
  if (opener?.dataset.use) {
    form.elements.value.value = opener.dataset.use;
    form.elements.why.value = opener.dataset.why;
    open(form, "why");
  } else if (form) {
    if (form.hidden) open(form);
    else close(form);
  } else if (target.matches("[data-cancel]")) {
    close(target.form);
  } else if (target.matches("mark") && getSelection().isCollapsed) {
    document.querySelector(`.fact[data-field="${target.dataset.fields.split(" ")[0]}"]`)?.focus();
  }
});

document.addEventListener("focusin", ({ target }) => light(target.closest(".fact")));

document.addEventListener("selectionchange", () => {
  const selection = getSelection();
  if (document.getElementById("prose")?.contains(selection.anchorNode)) quoted = selection.toString().trim().slice(0, 200);
});
