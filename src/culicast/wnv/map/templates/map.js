const byId = (id) => document.getElementById(id);
const map = byId("map"), box = map.viewBox.baseVal, choice = byId("view");
const whole = { x: 0, y: 0, width: box.width, height: box.height };
const images = map.querySelectorAll("image"), legends = document.querySelectorAll(".legend");
const probe = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
const picture = new Image();
let held = null;

const onMap = (event) =>
  new DOMPoint(event.clientX, event.clientY).matrixTransform(map.getScreenCTM().inverse());

function show() {
  for (const each of [images, legends]) {
    each.forEach((element, n) => element.classList.toggle("off", n !== choice.selectedIndex));
  }
  picture.src = images[choice.selectedIndex].href.baseVal;
}

function zoom(factor, at = { x: box.x + box.width / 2, y: box.y + box.height / 2 }) {
  const scale = Math.min(Math.max(factor, 20 / box.width), whole.width / box.width);
  Object.assign(box, {
    x: at.x + (box.x - at.x) * scale,
    y: at.y + (box.y - at.y) * scale,
    width: box.width * scale,
    height: box.height * scale,
  });
}

// The pixel's colour names its class in the legend.
function labelAt({ x, y }) {
  const left = Math.floor((x * picture.width) / whole.width);
  const top = Math.floor((y * picture.height) / whole.height);
  probe.clearRect(0, 0, 1, 1);
  probe.drawImage(picture, left, top, 1, 1, 0, 0, 1, 1);
  const rgb = [...probe.getImageData(0, 0, 1, 1).data.slice(0, 3)];
  const colour = "#" + rgb.map((part) => part.toString(16).padStart(2, "0")).join("");
  const key = legends[choice.selectedIndex].querySelector(`[data-colour="${colour}"]`);
  return key ? key.textContent.trim() : byId("readout").dataset.blank;
}

function describe(event) {
  const name = event.target.dataset.name;
  byId("readout").textContent = name ? `${name}: ${labelAt(onMap(event))}` : "";
}

choice.addEventListener("change", show);
byId("closer").addEventListener("click", () => zoom(0.5));
byId("further").addEventListener("click", () => zoom(2));
byId("whole").addEventListener("click", () => Object.assign(box, whole));
map.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(event.deltaY > 0 ? 1.25 : 0.8, onMap(event));
});
map.addEventListener("pointerdown", (event) => {
  held = onMap(event);
  describe(event);
});
addEventListener("pointerup", () => (held = null));
map.addEventListener("pointermove", (event) => {
  if (!held) return describe(event);
  const at = onMap(event);
  box.x += held.x - at.x;
  box.y += held.y - at.y;
});
show();
