const sheet = document.getElementById("sheet"), readout = document.getElementById("readout");
const svg = sheet.querySelector("svg"), select = sheet.querySelector("select");
const hint = readout.textContent, NARROWEST = 50, WIDEST = 400000;
let box = svg.getAttribute("viewBox").split(" ").map(Number), dragged = null;

const pixel = () => Math.max(box[2] / svg.clientWidth, box[3] / svg.clientHeight);

// Numbers and hatching keep their size on the screen at any zoom.
function look(next) {
  box = next;
  svg.setAttribute("viewBox", box.join(" "));
  svg.getElementById("marks").style.setProperty("--pixel", pixel());
  for (const pattern of svg.querySelectorAll("pattern")) {
    pattern.setAttribute("patternTransform", `rotate(45) scale(${pixel()})`);
  }
}

// The point that stays put is given in pixels from the map's centre.
function zoom(factor, right = 0, down = 0) {
  const [x, y, width, height] = box, side = Math.max(width, height);
  if (factor < 1 ? side < NARROWEST : side > WIDEST) return;
  const shift = (size, offset) => (size / 2 + offset * pixel()) * (1 - factor);
  look([x + shift(width, right), y + shift(height, down), width * factor, height * factor]);
}

const showView = () => (sheet.dataset.view = select.selectedIndex);
select.onchange = showView;
onresize = matchMedia("print").onchange = () => look(box);
onclick = ({ target: { dataset } }) => {
  if (dataset.zoom) zoom(Number(dataset.zoom));
  if (!dataset.box) return;
  look(dataset.box.split(" ").map(Number));
  svg.scrollIntoView({ block: "nearest" });
};
svg.onwheel = (event) => {
  event.preventDefault();
  const { x, y, width, height } = svg.getBoundingClientRect();
  zoom(event.deltaY > 0 ? 1.25 : 0.8, event.x - x - width / 2, event.y - y - height / 2);
};
svg.onpointerover = ({ target }) => {
  readout.textContent = target.matches("#areas path") ? target.textContent : hint;
};
svg.onpointerdown = (event) => (dragged = event);
onpointerup = onpointercancel = () => (dragged = null);
onpointermove = (event) => {
  if (event.pointerId !== dragged?.pointerId) return;
  const [x, y, ...size] = box;
  look([x - (event.x - dragged.x) * pixel(), y - (event.y - dragged.y) * pixel(), ...size]);
  dragged = event;
};
showView();
look(box);
