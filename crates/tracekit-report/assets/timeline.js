// The measured and the ideal timeline, on one time scale.

// From the colour-blind-safe palettes of Okabe and Ito, and of Paul Tol.
const ACTIVITIES = {
  absent: ["#ffffff", "Not recorded"],
  computing: ["#9ccbea", "Computing"],
  offloading: ["#cc79a7", "Calling or awaiting the GPU"],
  "point-to-point": ["#d55e00", "MPI point-to-point"],
  collective: ["#332288", "MPI collective"],
  "other-mpi": ["#e8c547", "Other MPI"],
  runtime: ["#009e73", "Synchronisation, runtime or I/O"],
  idle: ["#e4e7eb", "Idle"],
  tracer: ["#555555", "Flushing or not tracing"],
};
const GPU_WORK = ["#0072b2", "Working on the GPU"];
const REGION_COLOURS = ["#9ccbea", "#d55e00", "#332288", "#e8c547", "#009e73", "#cc79a7", "#0072b2", "#882255"];
const OTHER_REGIONS = "#aab0b7";
const GUTTER = 96;
const AXIS_HEIGHT = 22;

/** Run `i` has `labels[i]` from `starts[i]` until `starts[i + 1]`, in ns from the start of the trace. */
function decodeTrack({ step_ns, runs }) {
  const numbers = [];
  let [value, scale] = [0, 1];
  for (const character of atob(runs)) {
    const byte = character.charCodeAt(0);
    value += (byte & 127) * scale;
    scale *= 128;
    if (byte < 128) {
      numbers.push(value);
      [value, scale] = [0, 1];
    }
  }
  const labels = new Uint16Array(numbers.length / 2);
  const starts = new Float64Array(labels.length + 1);
  for (let run = 0; run < labels.length; run++) {
    labels[run] = numbers[2 * run];
    starts[run + 1] = starts[run] + numbers[2 * run + 1] * step_ns;
  }
  return { step: step_ns, labels, starts };
}

/** The last run that starts at or before `time`: `labels.length` past the end. */
function runAt({ starts }, time) {
  let [low, high] = [0, starts.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (starts[middle] <= time) low = middle;
    else high = middle;
  }
  return low;
}

/** Fills one line of `image`. A pixel mixes the colours of its runs by their share of its time. */
function paintRow(image, line, track, palette, from, to) {
  const { starts, labels } = track;
  const pixelTime = (to - from) / image.width;
  let run = runAt(track, from);
  for (let x = 0; x < image.width; x++) {
    const [begin, end] = [from + x * pixelTime, from + (x + 1) * pixelTime];
    let [red, green, blue] = [255, 255, 255];
    for (; run < labels.length; run++) {
      const share = (Math.min(starts[run + 1], end) - Math.max(starts[run], begin)) / pixelTime;
      const colour = palette[labels[run]];
      red -= share * (255 - colour[0]);
      green -= share * (255 - colour[1]);
      blue -= share * (255 - colour[2]);
      if (starts[run + 1] > end) break;
    }
    image.data.set([red, green, blue, 255], 4 * (line * image.width + x));
  }
}

class Timelines {
  constructor(data) {
    this.data = data;
    this.whole = Math.max(data.measured.span_ns, data.ideal?.span_ns ?? 0, 1);
    [this.from, this.to] = [0, this.whole];
    this.path = decodeTrack(data.critical_path);
    this.panels = [];
    this.addPanel("measured", "Measured", data.measured);
    if (data.ideal) this.addPanel("ideal", "On an ideal network", data.ideal);
    else byId("ideal").hidden = byId("ideal-title").hidden = true;

    this.labelTimes = data.labels.map(() => 0);
    for (const { labels, starts } of this.panels[0].tracks) {
      labels.forEach((index, run) => (this.labelTimes[index] += starts[run + 1] - starts[run]));
    }
    const usesMpi = data.labels.some(({ activity }, index) => activity.match(/point|collective/) && this.labelTimes[index]);
    byId("colouring").value = usesMpi ? "activity" : "region";
    byId("colouring").onchange = () => this.recolour();
    byId("show-path").onchange = () => this.show(this.from, this.to);
    byId("zoom-in").onclick = () => this.zoom(1 / 2, 1 / 2);
    byId("zoom-out").onclick = () => this.zoom(2, 1 / 2);
    byId("zoom-reset").onclick = () => this.show(0, this.whole);
    this.recolour();
  }

  addPanel(id, title, { span_ns, rows }) {
    byId(`${id}-title`).textContent = `${title}: ${duration(span_ns)}`;
    const canvas = byId(id);
    const pitch = Math.max(2, Math.min(22, Math.floor(260 / rows.length)));
    const panel = { id, rows, pitch, tracks: rows.map((row) => decodeTrack(row.track)) };
    panel.redraw = keepDrawn(canvas, pitch * rows.length + AXIS_HEIGHT + 6, (pen, width) => this.draw(panel, pen, width));
    this.panels.push(panel);

    const fraction = (x) => (x - GUTTER) / (canvas.clientWidth - GUTTER);
    addTooltip(canvas, (x, y) => (x < GUTTER ? null : this.describe(panel, fraction(x), Math.floor((y - 4) / pitch))));
    canvas.addEventListener("dblclick", (event) => this.zoom(event.shiftKey ? 2 : 1 / 2, fraction(event.offsetX)));
    canvas.addEventListener("wheel", (event) => {
      // Plain scrolling is left to the page. A pinch arrives with the Ctrl key set.
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(2 ** Math.max(-0.5, Math.min(0.5, event.deltaY / 60)), fraction(event.offsetX));
    }, { passive: false });
    let grabbed = 0;
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      grabbed = this.timeAt(fraction(event.offsetX));
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!canvas.hasPointerCapture(event.pointerId)) return;
      const shift = grabbed - this.timeAt(fraction(event.offsetX));
      this.show(this.from + shift, this.to + shift);
    });
  }

  timeAt(fraction) {
    return this.from + fraction * (this.to - this.from);
  }

  zoom(factor, fraction) {
    // Much closer, and a double could no longer tell two pixels apart.
    const width = Math.max((this.to - this.from) * factor, 10, this.whole / 1e11);
    const from = this.timeAt(fraction) - fraction * width;
    this.show(from, from + width);
  }

  show(from, to) {
    const width = Math.min(to - from, this.whole);
    this.from = Math.max(0, Math.min(from, this.whole - width));
    this.to = this.from + width;
    const [first, last] = [this.from, this.to].map((time) => this.data.start_ns + time);
    const [firstText, lastText] = [first, last].map((time) => instant(time, width / 100, last));
    byId("view").textContent = `Showing ${firstText} to ${lastText} (${duration(width)}).`;
    const step = Math.max(...this.panels.flatMap((panel) => panel.tracks.map((track) => track.step)));
    const sampling = step > 1 ? `Sampled every ${duration(step)} or less, so shorter calls may be missed.` : "";
    byId("sampling").textContent = `${this.data.rows_note} ${sampling}`;
    this.panels.forEach((panel) => panel.redraw());
  }

  recolour() {
    const { labels } = this.data;
    const used = labels.map((_, index) => index).filter((index) => index > 0 && this.labelTimes[index] > 0);
    let colours = labels.map(({ activity }) => ACTIVITIES[activity][0]);
    let legend = Object.entries(ACTIVITIES)
      .filter(([activity]) => used.some((index) => labels[index].activity === activity))
      .map(([, entry]) => entry);
    let gpuColours = labels.map(({ activity }, index) => (["computing", "offloading"].includes(activity) ? GPU_WORK[0] : colours[index]));
    if (this.data.measured.rows.some((row) => row.is_gpu)) legend.splice(1, 0, GPU_WORK);
    if (byId("colouring").value === "region") {
      const [idle, active] = [true, false].map((is) => used.filter((index) => (labels[index].activity === "idle") === is));
      const top = active.sort((a, b) => this.labelTimes[b] - this.labelTimes[a]).slice(0, REGION_COLOURS.length);
      const plain = (index) => index === 0 || labels[index].activity === "idle";
      colours = colours.map((colour, index) => (plain(index) ? colour : REGION_COLOURS[top.indexOf(index)] ?? OTHER_REGIONS));
      gpuColours = colours;
      legend = top.map((index) => [colours[index], this.nameOf(index)]);
      if (active.length > top.length) legend.push([OTHER_REGIONS, "Others"]);
      if (idle.length > 0) legend.push(ACTIVITIES.idle);
    }
    [this.palette, this.gpuPalette] = [colours, gpuColours].map((list) => list.map(channels));
    byId("legend").replaceChildren(...legendItems(legend));
    this.show(this.from, this.to);
  }

  nameOf(index) {
    const { name, activity } = this.data.labels[index];
    return name ?? ACTIVITIES[activity][1];
  }

  describe({ rows, tracks }, fraction, row) {
    const track = tracks[row];
    const run = track && runAt(track, this.timeAt(fraction));
    if (!track?.labels[run]) return null;
    const [start, length] = [track.starts[run], track.starts[run + 1] - track.starts[run]];
    const when = instant(this.data.start_ns + start, Math.max(track.step, length / 100));
    const about = track.step > length / 100 && track.step > 1 ? "about " : "";
    return `${this.nameOf(track.labels[run])}\n${rows[row].description}\n${about}${duration(length)} from ${when}`;
  }

  draw(panel, pen, canvasWidth) {
    const { rows, tracks, pitch } = panel;
    const [width, height] = [Math.max(canvasWidth - GUTTER, 1), pitch * rows.length];
    const image = new ImageData(Math.ceil(width * devicePixelRatio), rows.length);
    rows.forEach(({ is_gpu }, row) =>
      paintRow(image, row, tracks[row], is_gpu ? this.gpuPalette : this.palette, this.from, this.to));
    const lines = new OffscreenCanvas(image.width, image.height);
    lines.getContext("2d").putImageData(image, 0, 0);
    pen.translate(0, 4);
    pen.imageSmoothingEnabled = false;
    pen.drawImage(lines, GUTTER, 0, width, height);
    if (pitch >= 6) rows.forEach((_, row) => box(pen, "#fff", GUTTER, (row + 1) * pitch - 1, width, 1));
    for (const row of labelled(rows.length, pitch, 13)) label(pen, rows[row].name, GUTTER - 6, (row + 0.5) * pitch, "right");
    drawTimeAxis(pen, this.data.start_ns + this.from, this.data.start_ns + this.to, GUTTER, width, height + 1);
    if (panel.id === "measured" && byId("show-path").checked) this.drawPath(pen, width, pitch);
  }

  /** The path's track runs backwards from the end, and its labels are rows counted from 1. */
  drawPath(pen, width, pitch) {
    const { labels, starts } = this.path;
    const end = this.data.measured.span_ns;
    const x = (backwards) => GUTTER + Math.max(0, Math.min(1, (end - backwards - this.from) / (this.to - this.from))) * width;
    const [stretches, handovers] = [new Path2D(), new Path2D()];
    const first = runAt(this.path, end - this.to);
    let run = first;
    for (; run < labels.length && starts[run] < end - this.from; run++) {
      if (labels[run] === 0) continue;
      const y = (labels[run] - 0.5) * pitch;
      stretches.moveTo(x(starts[run]), y);
      stretches.lineTo(x(starts[run + 1]), y);
      if (run > first && labels[run - 1] > 0) {
        handovers.moveTo(x(starts[run]), y);
        handovers.lineTo(x(starts[run]), (labels[run - 1] - 0.5) * pitch);
      }
    }
    pen.strokeStyle = "#000";
    pen.lineWidth = Math.min(3, pitch);
    pen.stroke(stretches);
    pen.lineWidth = 0.7;
    // Many more would hide the timeline.
    if (run - first < width / 4) pen.stroke(handovers);
  }
}
