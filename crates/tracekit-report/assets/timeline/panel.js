// One timeline: its pixels, and the call under the pointer or the keyboard's cursor.

/** How many pixels a row is high. */
const rowPitch = (rowCount) => clamp(Math.floor(420 / rowCount), 2, rowCount > 8 ? 16 : 22);

/** Where not every row has room for its name, only master threads get one, unless there is just one. */
function rowTicks(rows, height) {
  const all = rows.map((row, index) => [(index + 0.5) / rows.length, row.name]);
  const masters = all.filter((_, index) => !rows[index].is_gpu && !rows[index].is_worker);
  if (height / rows.length >= LABEL_HEIGHT) return all;
  const spaced = [];
  for (const tick of masters.length > 1 ? masters : all) {
    if (spaced.length === 0 || (tick[0] - spaced.at(-1)[0]) * height >= LABEL_HEIGHT) spaced.push(tick);
  }
  return spaced;
}

class Panel {
  #canvas = element("canvas");
  #lines;
  /** The row and the time that were read last. */
  #cursor = null;

  /** `timeline` has the `view`, the `labels`, the `palette` and the `origin` that all panels share. */
  constructor(timeline, id, title, { span_ns, rows }) {
    this.timeline = timeline;
    this.rows = rows;
    this.tracks = rows.map((row) => new Track(row.track));
    this.pitch = rowPitch(rows.length);
    const { view, origin } = timeline;
    const height = this.pitch * rows.length;

    this.plot = new Plot({ description: title, height, xTicks: (width) => timeTicks(origin + view.from, origin + view.to, width) });
    this.#lines = shape("svg", { viewBox: `0 0 ${LINE_WIDTH} ${rows.length}`, preserveAspectRatio: "none" });
    this.plot.draw(this.#canvas, this.#lines);
    this.plot.drawYAxis(rowTicks(rows, height));
    this.node = withAttributes(figure(`${title}: ${duration(span_ns)}`, this.plot.node), { id });

    addGestures(this.plot, view);
    this.plot.followPointer(({ x, y }) => this.#read(Math.floor(y * rows.length), view.timeAt(x)));
    this.plot.area.addEventListener("keydown", (event) => this.#onKey(event));
  }

  draw(lines = []) {
    const { view, palette } = this.timeline;
    const canvas = this.#canvas;
    const pitch = Math.round(this.pitch * devicePixelRatio);
    // A narrow screen still prints a wide timeline.
    canvas.width = Math.max(Math.round(this.plot.area.clientWidth * devicePixelRatio), PRINTED_WIDTH);
    canvas.height = pitch * this.rows.length;

    const image = new ImageData(canvas.width, this.rows.length);
    this.tracks.forEach((track, row) => track.paint(image, row, palette, view.from, view.to));
    const thin = new OffscreenCanvas(image.width, image.height);
    thin.getContext("2d").putImageData(image, 0, 0);
    const pen = canvas.getContext("2d");
    pen.imageSmoothingEnabled = false;
    pen.drawImage(thin, 0, 0, canvas.width, canvas.height);
    if (this.pitch >= 6) this.rows.forEach((_, row) => pen.clearRect(0, (row + 1) * pitch - 1, canvas.width, 1));

    this.#lines.replaceChildren(...lines);
    this.plot.drawXAxis();
    this.plot.stopReading();
  }

  #read(wantedRow, time) {
    const { view, labels, origin } = this.timeline;
    const row = clamp(wantedRow, 0, this.rows.length - 1);
    this.#cursor = { row, time };
    const track = this.tracks[row];
    const run = track.runAt(time);
    const outline = (start, end) => {
      const [left, right] = [start, end].map((edge) => clamp(view.placeOf(edge), 0, 1));
      return { x: left, width: right - left, y: row / this.rows.length, height: 1 / this.rows.length };
    };
    const { description } = this.rows[row];
    if (!track.labels[run]) {
      this.plot.read([MARKS.absent.name, description], outline(time, time));
      return;
    }
    const { name, mark } = labels.get(track.labels[run]);
    const { start, end, exclusive } = track.callOf(run);
    const length = end - start;
    const about = track.step > Math.max(1, length / 100) ? "about " : "";
    const lines = [
      name ? `${name} (${MARKS[mark].name})` : MARKS[mark].name,
      description,
      `${about}${duration(length)} from ${instant(origin + start, Math.max(track.step, length / 100))}`,
      exclusive < length && `${about}${duration(exclusive)} of it outside its callees`,
    ];
    this.plot.read(lines, outline(start, end), view.placeOf(time));
  }

  #onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { view } = this.timeline;
    const isFirstKey = this.#cursor === null;
    let { row, time } = this.#cursor ?? { row: 0, time: view.from };
    time = clamp(time, view.from, view.to);
    const place = view.placeOf(time);
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];

    if (direction && event.shiftKey) {
      view.pan(direction / 4);
      time = view.timeAt(place);
    } else if (direction) {
      time = this.#nextTime(row, time, isFirstKey ? 0 : direction);
      if (time < view.from || time > view.to) view.show(time, 0.5);
    } else if (event.key === "ArrowUp" || event.key === "ArrowDown") {
      row += event.key === "ArrowUp" ? -1 : 1;
    } else if (["+", "=", "-"].includes(event.key)) {
      view.zoom(event.key === "-" ? 2 : 1 / 2, place);
    } else if (event.key === "0" || event.key === "Home") {
      view.showBetween(0, view.whole);
    } else {
      return;
    }
    event.preventDefault();
    this.#read(row, time);
  }

  /** The middle of the next run in a direction, but at least a pixel away, so that every key press shows. */
  #nextTime(row, time, direction) {
    const track = this.tracks[row];
    const pixel = this.timeline.view.width / this.plot.area.clientWidth;
    const [adjacent, visible] = [track.runAt(time) + direction, track.runAt(time + direction * pixel)];
    const wanted = direction > 0 ? Math.max(adjacent, visible) : Math.min(adjacent, visible);
    if (track.length === 0) return time;
    const run = clamp(wanted, 0, track.length - 1);
    return (track.starts[run] + track.starts[run + 1]) / 2;
  }
}
