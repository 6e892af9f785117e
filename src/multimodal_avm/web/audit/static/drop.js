// The form's photos. They are kept here, since a page that the server draws can't hold a chosen file.
let files = [];

export function restoreDrop() {
  const input = document.getElementById("photos");
  if (!input) return;
  const held = new DataTransfer();
  files.forEach((file) => held.items.add(file));
  input.files = held.files;
  const list = document.getElementById("chosen");
  list.replaceChildren(...files.map((file) => chip(file, list.dataset.remove)));
}

function chip(file, label) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: `${file.name} ✕` });
  button.ariaLabel = `${label}: ${file.name}`;
  button.addEventListener("click", () => {
    files = files.filter((other) => other !== file);
    restoreDrop();
    document.getElementById("photos").focus();
  });
  const item = document.createElement("li");
  item.append(button);
  return item;
}

function add(more) {
  files.push(...[...more].filter((file) => !files.some(({ name, size }) => name === file.name && size === file.size)));
  restoreDrop();
}

document.addEventListener("change", ({ target }) => target.id === "photos" && add(target.files));

// Anywhere on the page: a photo that missed the box would make the browser leave the form.
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    const box = document.getElementById("drop");
    if (!box || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    box.classList.toggle("over", kind === "dragover");
    if (kind === "drop") add(event.dataTransfer.files);
  });
}
