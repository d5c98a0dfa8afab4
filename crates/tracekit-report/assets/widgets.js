// Building blocks. Text only ever enters the page as text nodes, so names from a trace cannot become markup.

const INK = "#1c2530";
const MUTED = "#5b6775";

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

const note = (text) => element("p", "note", text);

function swatch(colour) {
  const node = element("span", "swatch");
  node.style.background = colour;
  return node;
}

const legendItems = (entries) => entries.map(([colour, name]) => element("li", "", swatch(colour), name));

/** Each part is [class, from, to] on a scale that ends at `whole`. */
function meter(whole, ...parts) {
  const piece = ([className, from, to]) => {
    const node = element("span", className);
    node.style.left = percent(from, whole);
    node.style.width = percent(to - from, whole);
    return node;
  };
  return element("span", "meter", ...parts.map(piece));
}

/** Each column is [heading, class, the content for a row]. */
function table(rows, columns) {
  const cell = (row, [, className, content]) => {
    const node = element("td", className, ...[content(row)].flat());
    if (className === "name") node.title = node.textContent;
    return node;
  };
  const head = element("tr", "", ...columns.map(([heading, className]) => element("th", className, heading)));
  const body = rows.map((row) => element("tr", "", ...columns.map((column) => cell(row, column))));
  return element("table", "", element("thead", "", head), element("tbody", "", ...body));
}

/** Shows what `describe(x, y)` returns beside the pointer. */
function addTooltip(canvas, describe) {
  const tooltip = byId("tooltip");
  canvas.addEventListener("pointerleave", () => (tooltip.hidden = true));
  canvas.addEventListener("pointermove", (event) => {
    const text = describe(event.offsetX, event.offsetY);
    tooltip.hidden = !text;
    tooltip.textContent = text ?? "";
    tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20))}px`;
    tooltip.style.top = `${Math.min(event.clientY + 16, innerHeight - tooltip.offsetHeight - 4)}px`;
  });
}

/** Calls `draw(pen, width)` on a blank canvas whenever its width changes. Returns a function that redraws it. */
function keepDrawn(canvas, height, draw) {
  canvas.style.height = `${height}px`;
  const redraw = () => {
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    if (canvas.clientWidth > 0) draw(pen, canvas.clientWidth);
  };
  new ResizeObserver(redraw).observe(canvas);
  return redraw;
}

function label(pen, text, x, y, align) {
  pen.fillStyle = MUTED;
  pen.textAlign = align;
  pen.fillText(text, x, y);
}

function box(pen, colour, x, y, width, height) {
  pen.fillStyle = colour;
  pen.fillRect(x, y, width, height);
}

function drawTimeAxis(pen, from, to, left, width, y) {
  box(pen, MUTED, left, y, width, 1);
  for (const [time, text] of timeTicks(from, to, width / 100)) {
    const x = left + ((time - from) / (to - from)) * width;
    box(pen, MUTED, Math.min(Math.round(x), left + width - 1), y, 1, 5);
    label(pen, text, x, y + 13, x > left + width - pen.measureText(text).width / 2 ? "right" : "center");
  }
}

/** The indices below `length` that can carry a label, if each is `pitch` pixels apart and a label needs `room`. */
function labelled(length, pitch, room) {
  const stride = 2 ** Math.max(0, Math.ceil(Math.log2(room / pitch)));
  return Array.from({ length: Math.ceil(length / stride) }, (_, index) => index * stride);
}

const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
