// The frame of every plot: its axes, and the reading of its values by mouse, finger or keyboard.
// Places in a plot are fractions of its area, from the top left corner.

const CHARACTER_WIDTH = 7.2;
const LABEL_HEIGHT = 13;
/** The widest plot on paper, in pixels. */
const PRINTED_WIDTH = 600;

const cssPercent = (fraction) => `${(100 * fraction).toFixed(3)}%`;
const textWidth = (text) => CHARACTER_WIDTH * String(text).length;

function shape(tag, attributes, ...children) {
  const node = withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
  node.append(...present(children));
  return node;
}

function rectangle(fill, x, y, width, height) {
  return shape("rect", { fill, x: cssPercent(x), y: cssPercent(y), width: cssPercent(width), height: cssPercent(Math.max(height, 0)) });
}

function line([x1, y1], [x2, y2], attributes) {
  return shape("line", { x1: cssPercent(x1), y1: cssPercent(y1), x2: cssPercent(x2), y2: cssPercent(y2), ...attributes });
}

/** Round times, as [place, text], with room between their labels. */
function timeTicks(from, to, width) {
  for (let step = roundStep(Math.max((90 * (to - from)) / width, 1)); ; step = roundStep(1.5 * step)) {
    if (textWidth(instant(to, step)) + 12 > (width * step) / (to - from)) continue;
    const first = Math.ceil(from / step);
    const times = Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => (first + index) * step);
    return times.map((time) => [(time - from) / (to - from), instant(time, step, to)]);
  }
}

/** As many of the `texts` as fit in `length` pixels if each needs `room`, as [place, text]. */
function categoryTicks(texts, length, room = 8 + greatest(texts.map(textWidth))) {
  const stride = 2 ** Math.max(0, Math.ceil(Math.log2((room * texts.length) / length)));
  return texts.map((text, index) => [(index + 0.5) / texts.length, text]).filter((_, index) => index % stride === 0);
}

/** A scale from 0 at the bottom to a round `top` that reaches `most`, and its `ticks`. */
function valueScale(most, format) {
  const step = roundStep(most / 5);
  const steps = Math.ceil(most / step - 1e-3);
  return { top: steps * step, ticks: Array.from({ length: steps + 1 }, (_, level) => [1 - level / steps, format(level * step)]) };
}

/** Those of the ticks whose labels leave room for the next, from the right. */
function spacedTicks(ticks, width) {
  const kept = [];
  for (const [x, text] of ticks.toReversed()) {
    const [nextX, nextText] = kept[0] ?? [Infinity, ""];
    if ((nextX - x) * width >= 8 + (textWidth(text) + textWidth(nextText)) / 2) kept.unshift([x, text]);
  }
  return kept;
}

const wholePercent = (fraction) => `${Math.round(100 * fraction)}%`;

const tooltip = byId("tooltip");

class Plot {
  static #reading = null;
  #xTicks;
  #xAxis = element("div", "x-axis");
  #yAxis = element("div", "y-axis");
  #cursor = element("div", "cursor");

  /** `xTicks(width)` gives the labels for that many pixels. Without a `height`, the class must give one. */
  constructor({ description, className = "", height, xTicks, xTitle }) {
    this.#xTicks = xTicks;
    this.#cursor.hidden = true;
    this.area = element("div", "area", this.#cursor);
    withAttributes(this.area, { tabindex: 0, role: "application", "aria-label": `${description}. The arrow keys read it.` });
    if (height) this.area.style.height = `${height}px`;
    const title = xTitle && element("div", "axis-title", xTitle);
    this.node = element("div", `plot ${className}`, this.#yAxis, this.area, this.#xAxis, title);

    new ResizeObserver(() => this.drawXAxis()).observe(this.area);
    // On paper a plot is narrower, and there is no later chance to measure it.
    addEventListener("beforeprint", () => this.drawXAxis(Math.min(PRINTED_WIDTH, 0.6 * this.area.clientWidth)));
    addEventListener("afterprint", () => this.drawXAxis());
    this.area.addEventListener("blur", () => this.stopReading());
    this.area.addEventListener("keydown", (event) => event.key === "Escape" && this.stopReading());
  }

  drawXAxis(width = this.area.clientWidth) {
    if (width < 1) return;
    // The plot's padding has room for a few pixels of the last label.
    const fits = ([x, text]) => x * width + textWidth(text) / 2 <= width + 12;
    this.#xAxis.replaceChildren(...this.#xTicks(width).filter(fits).map((tick) => tickLabel("left", tick)));
  }

  drawYAxis(ticks) {
    this.#yAxis.replaceChildren(...ticks.map((tick) => tickLabel("top", tick)));
  }

  /** Replaces what the plot shows. */
  draw(...layers) {
    this.area.replaceChildren(...layers, this.#cursor);
  }

  /** Draws shapes, and a line across them at each of the `yTicks`. */
  drawWithGrid(yTicks, shapes) {
    this.drawYAxis(yTicks);
    const grid = yTicks.map(([y]) => line([0, y], [1, y], { class: "grid-line" }));
    this.draw(shape("svg", { class: "unclipped" }, shapes, grid));
  }

  placeOf({ clientX, clientY }) {
    const { left, top, width, height } = this.area.getBoundingClientRect();
    return { x: (clientX - left) / width, y: (clientY - top) / height };
  }

  /** Calls `readAt(place)` under the mouse, and where a finger taps. */
  followPointer(readAt) {
    this.area.addEventListener("pointermove", (event) => event.buttons === 0 && readAt(this.placeOf(event)));
    this.area.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && this.stopReading());
    this.area.addEventListener("click", (event) => readAt(this.placeOf(event)));
  }

  /** Outlines a box, and shows `lines` of text under it, near `x`. */
  read(lines, box, x = box.x + box.width / 2) {
    if (Plot.#reading !== this) Plot.#reading?.stopReading();
    Plot.#reading = this;
    const [left, top, width, height] = [box.x, box.y, box.width, box.height].map(cssPercent);
    Object.assign(this.#cursor.style, { left, top, width, height });
    this.#cursor.hidden = false;

    tooltip.textContent = present(lines).join("\n");
    const area = this.area.getBoundingClientRect();
    const rightmost = document.documentElement.clientWidth - tooltip.offsetWidth - 8;
    const below = area.top + (box.y + box.height) * area.height + 10;
    const above = area.top + box.y * area.height - tooltip.offsetHeight - 10;
    tooltip.style.left = `${scrollX + clamp(area.left + x * area.width + 8, 8, rightmost)}px`;
    tooltip.style.top = `${scrollY + (below + tooltip.offsetHeight > innerHeight ? above : below)}px`;
  }

  stopReading() {
    this.#cursor.hidden = true;
    if (Plot.#reading === this) tooltip.textContent = "";
  }

  /**
   * Lets the reader go through a grid of cells. The columns are equal, or else lines at `places`. `choose(column)`
   * answers a double click or the Enter key.
   */
  readByCell({ places, columnCount = places?.length ?? 1, rowCount = 1, describe, choose }) {
    const extentOf = (column) => (places ? { x: places[column], width: 0 } : { x: column / columnCount, width: 1 / columnCount });
    const columnAt = (x) => (places ? nearest(places, x) : Math.floor(x * columnCount));
    let current = null;
    const readCell = (wantedColumn, wantedRow) => {
      const column = clamp(wantedColumn, 0, columnCount - 1);
      const row = clamp(wantedRow, 0, rowCount - 1);
      current = { column, row };
      this.read(describe(column, row), { ...extentOf(column), y: row / rowCount, height: 1 / rowCount });
    };
    this.followPointer(({ x, y }) => readCell(columnAt(x), Math.floor(y * rowCount)));
    this.area.addEventListener("dblclick", () => choose?.(current.column));
    this.area.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && current) choose?.(current.column);
      const move = CELL_MOVES[event.key];
      if (!move || event.altKey || event.metaKey) return;
      event.preventDefault();
      if (current) readCell(current.column + move[0], current.row + move[1]);
      else readCell(event.key === "End" ? Infinity : 0, 0);
    });
  }
}

const CELL_MOVES = {
  ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1], Home: [-Infinity, 0], End: [Infinity, 0],
};

/** The index of the place that is closest to `x`. */
function nearest(places, x) {
  const distances = places.map((place) => Math.abs(place - x));
  return distances.indexOf(Math.min(...distances));
}

function tickLabel(side, [place, text]) {
  const node = element("span", "", String(text));
  node.style[side] = cssPercent(place);
  return node;
}

/** One column for each list of shares, stacked from the bottom in the `colours`. */
function stackedColumns(stacks, colours, gap = 0) {
  const width = 1 / stacks.length;
  const column = (shares, index) => {
    let top = 1;
    return shares.map((height, part) => {
      top -= height;
      return rectangle(colours[part], (index + gap / 2) * width, top, (1 - gap) * width, height);
    });
  };
  return shape("g", { "shape-rendering": "crispEdges" }, stacks.map(column));
}
