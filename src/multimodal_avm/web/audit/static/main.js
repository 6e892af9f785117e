// Sends forms without leaving the page, so that the appraiser keeps their place. The server draws every page.
import { restoreDrop } from "./drop.js";
import "./editors.js";
import "./keys.js";
import { loadPhotos } from "./photos.js";

const main = document.getElementById("main");
const live = document.getElementById("live");
const POLL_MS = 3000;
const TOAST_MS = 4000;
let toastTimer, pollTimer, watcher;
let latest = 0;

function announce(text, isShown) {
  live.textContent = text;
  live.classList.toggle("shown", isShown);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => live.classList.remove("shown"), TOAST_MS);
}

function started() {
  loadPhotos();
  restoreDrop();
  fillWhenSeen();
  clearTimeout(pollTimer);
  if (main.querySelector("[data-busy]")) pollTimer = setTimeout(poll, POLL_MS);
}

// What-ifs are slow to work out, so they wait until someone looks.
function fillWhenSeen() {
  watcher?.disconnect();
  watcher = new IntersectionObserver(async (sightings) => {
    for (const { target } of sightings.filter((sighting) => sighting.isIntersecting)) {
      watcher.unobserve(target);
      const response = await fetch(target.dataset.fill);
      if (response.ok) target.innerHTML = await response.text();
    }
  });
  main.querySelectorAll("[data-fill]").forEach((part) => watcher.observe(part));
}

function poll() {
  if (document.activeElement.matches("input, select")) pollTimer = setTimeout(poll, POLL_MS);
  else show(location.href, {}, document.activeElement.id, true);
}

async function show(address, options, focusId, isQuiet = false) {
  const turn = ++latest;
  let response, page;
  try {
    response = await fetch(address, options);
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    return announce(document.body.dataset.offline, true);
  }
  if (turn !== latest) return;
  const fresh = page.getElementById("main");
  if (!fresh) return announce(page.body.textContent, true);
  const url = new URL(response.url);
  url.searchParams.delete("before");
  if (url.pathname !== location.pathname) return location.assign(url);
  history.replaceState(null, "", url);
  document.querySelector("#settings [name=back]").value = url.pathname + url.search;
  swap(fresh, focusId);
  const toast = main.querySelector("[data-toast]");
  const said = toast ?? main.querySelector("[data-announce]");
  if (said && !isQuiet) announce(said.textContent, Boolean(toast));
}

function swap(fresh, focusId) {
  const opened = [...main.querySelectorAll("details[open]")].map((details) => details.id);
  const read = document.getElementById("prose")?.scrollTop;
  const scrolled = scrollY;
  main.replaceChildren(...fresh.children);
  opened.forEach((id) => document.getElementById(id)?.setAttribute("open", ""));
  document.getElementById("prose")?.scrollTo(0, read);
  scrollTo(0, scrolled);
  started();
  const refused = main.querySelector("[aria-invalid], [data-refusal]") ?? main.querySelector("form:has(.error) input:not([type=hidden])");
  (refused ?? document.getElementById(focusId) ?? main).focus({ preventScroll: !refused && !focusId.startsWith("line-") });
}

// After an acceptance the next fact is up; after anything else, the same place.
function focusAfter(form, action) {
  const line = form.closest(".fact");
  if (line) return ((action === "accept" && line.nextElementSibling) || line).id;
  return document.getElementById(`${form.getAttribute("id")}-opener`)?.id ?? (document.activeElement.closest(".fact") ?? document.activeElement).id;
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  const button = event.submitter;
  if (!main.contains(form) || button?.hasAttribute("data-leaves")) return;
  event.preventDefault();
  const data = new FormData(form, button);
  const address = form.getAttribute("action"); // `form.action` is the button of that name
  if (form.method === "get") return show(`${address}?${new URLSearchParams(data)}`, {}, document.activeElement.id);
  if (main.ariaBusy === "true") return;
  main.ariaBusy = "true";
  const body = form.enctype === "multipart/form-data" ? data : new URLSearchParams(data);
  await show(address, { method: "POST", body }, focusAfter(form, button?.value));
  main.ariaBusy = "false";
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("#filters select")) target.form.requestSubmit();
  if (target.id === "who") {
    fetch("/settings", { method: "POST", body: new URLSearchParams({ who: target.value }), redirect: "manual" });
  }
});

// Any sooner, and the browser would count the photos as part of loading the page.
addEventListener("load", () => setTimeout(started));
