// Shortcuts go by a key's place, so that they work under a Greek layout too.
import { close, open } from "./editors.js";

const help = document.getElementById("keys");
const inUse = document.getElementById("use-keys");
inUse.checked = localStorage.getItem("keys") !== "off";
inUse.addEventListener("change", () => localStorage.setItem("keys", inUse.checked ? "on" : "off"));
document.getElementById("show-keys").addEventListener("click", () => help.showModal());

function move(by) {
  const stops = [...document.querySelectorAll("[data-stop]")].filter((stop) => stop.checkVisibility());
  const at = stops.indexOf(document.activeElement.closest("[data-stop]"));
  stops[Math.max(0, Math.min(stops.length - 1, at + by))]?.focus();
}

function reject(line) {
  const form = line?.querySelector(".editor");
  if (!form?.querySelector("[value=reject]")) return;
  open(form, "why");
  form.dataset.enter = "reject";
}

function inABox(event) {
  const form = event.target.closest(".editor");
  if (!form) {
    if (event.key === "Escape") document.getElementById("main").focus({ preventScroll: true });
  } else if (event.key === "Escape") {
    close(form);
  } else if (event.key === "Enter" && !event.target.matches("button")) {
    event.preventDefault();
    const why = form.elements.why;
    if (event.target !== why && !why.value) why.focus();
    else form.requestSubmit(form.querySelector(form.dataset.enter ? `[value=${form.dataset.enter}]` : "[name=action]"));
  }
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || help.open) return;
  if (event.target.closest("input, select, textarea, .editor")) return inABox(event);
  if (!inUse.checked) return;
  const line = event.target.closest(".fact");
  const key = event.code.replace("Key", "");
  if (event.key === "?") help.showModal();
  else if (event.key === "/") document.getElementById("search")?.focus();
  else if (key === "J" || key === "K") move(key === "J" ? 1 : -1);
  else if (event.repeat) return; // a key that is held down must not finish home after home
  else if (key === "R") reject(line);
  else if (key === "A" || key === "E") line?.querySelector(`[data-key=${key}]`)?.click();
  else if (/^[A-Z]$/.test(key)) document.querySelector(`[data-key=${key}]`)?.click();
  else return;
  event.preventDefault();
});
