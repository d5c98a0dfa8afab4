// The part of the run that the timelines show, and the gestures that move it.

class View {
  /** `onchange` is called after every move. Times count from the start of the selection. */
  constructor(whole, onchange) {
    this.whole = whole;
    this.onchange = onchange;
    this.from = 0;
    this.to = whole;
  }

  get width() {
    return this.to - this.from;
  }

  timeAt(place) {
    return this.from + place * this.width;
  }

  placeOf(time) {
    return (time - this.from) / this.width;
  }

  /** Shows `wantedWidth` nanoseconds, with `time` at `place`, as far as the run allows. */
  show(time, place, wantedWidth = this.width) {
    // Much closer, and a double could no longer tell two pixels apart.
    const width = Math.min(Math.max(wantedWidth, 10, this.whole / 1e11), this.whole);
    this.from = clamp(time - place * width, 0, this.whole - width);
    this.to = this.from + width;
    this.onchange();
  }

  showBetween(from, to) {
    this.show(from, 0, to - from);
  }

  zoom(factor, place = 0.5) {
    this.show(this.timeAt(place), place, factor * this.width);
  }

  pan(widths) {
    this.show(this.timeAt(widths), 0);
  }
}

/** Dragging pans. Pinching, a double click and the wheel with Ctrl zoom. */
function addGestures(plot, view) {
  const { area } = plot;
  /** By pointer, where it is and the time that it took hold of. */
  const grips = new Map();

  area.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    area.setPointerCapture(event.pointerId);
    grips.set(event.pointerId, { place: plot.placeOf(event).x });
    for (const grip of grips.values()) grip.time = view.timeAt(grip.place);
  });
  area.addEventListener("pointermove", (event) => {
    if (!grips.has(event.pointerId)) return;
    grips.get(event.pointerId).place = plot.placeOf(event).x;
    const [first, second] = grips.values();
    // Two fingers above each other would zoom without bound.
    const isPinch = second && Math.abs(second.place - first.place) > 0.02 && second.time !== first.time;
    view.show(first.time, first.place, isPinch ? Math.abs((second.time - first.time) / (second.place - first.place)) : view.width);
  });
  for (const type of ["pointerup", "pointercancel"]) {
    area.addEventListener(type, (event) => {
      grips.delete(event.pointerId);
      for (const grip of grips.values()) grip.time = view.timeAt(grip.place);
    });
  }

  area.addEventListener("dblclick", (event) => view.zoom(event.shiftKey ? 2 : 1 / 2, plot.placeOf(event).x));
  const onWheel = (event) => {
    // Plain scrolling is left to the page. A pinch on a touchpad arrives with the Ctrl key set.
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    view.zoom(2 ** clamp(event.deltaY / 60, -0.5, 0.5), plot.placeOf(event).x);
  };
  area.addEventListener("wheel", onWheel, { passive: false });
}
