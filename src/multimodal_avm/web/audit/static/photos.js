// Photos are blurred before they are sent, which is slow. One is fetched at a time, so a correction never queues behind them.
const fetched = new Map();
let heat = { isOn: false, of: "" };
let round = 0;

function preload(address) {
  if (!fetched.has(address)) {
    const image = Object.assign(new Image(), { src: address });
    fetched.set(address, image.decode().then(() => image, () => null));
  }
  return fetched.get(address);
}

export async function loadPhotos() {
  const turn = ++round;
  const [toggle, choice] = ["heat", "heat-of"].map((id) => document.getElementById(id));
  if (toggle) {
    toggle.ariaPressed = String(heat.isOn);
    choice.value = heat.of || choice.value;
  }
  const images = [...document.querySelectorAll("img[data-src]")];
  const addressOf = ({ dataset }) => dataset.src + (heat.isOn && "heats" in dataset ? `?heat=${choice.value}` : "");
  images.forEach((image) => image.parentElement.classList.toggle("waiting", image.getAttribute("src") !== addressOf(image)));
  for (const image of images) {
    const isThere = await preload(addressOf(image));
    if (turn !== round) return;
    if (isThere) image.src = addressOf(image);
    image.parentElement.classList.toggle("failed", !isThere);
    image.parentElement.classList.toggle("waiting", !isThere);
  }
}

document.addEventListener("click", ({ target }) => {
  const frame = target.closest("button.frame");
  if (frame) frame.ariaExpanded = String(frame.ariaExpanded !== "true");
  if (target.id === "heat") {
    heat.isOn = !heat.isOn;
    loadPhotos();
  }
});

document.addEventListener("change", ({ target }) => {
  if (target.id !== "heat-of") return;
  heat = { isOn: true, of: target.value };
  loadPhotos();
});
