// The measured and the ideal timeline on one time scale, with their controls and legend.

const TIMELINE_HINT = `Drag to pan; pinch, double-click or Ctrl-scroll to zoom; point or tap to read a call. By keyboard, the
  arrows go from call to call, Shift with them pans, + and − zoom, and 0 shows the whole run.`;

class Timeline {
  #panels;
  #arrows;
  #criticalPath;
  #entries;
  #legend = withAttributes(element("div"), { id: "legend" });
  #status = withAttributes(element("p", "note"), { id: "view" });
  #caveats = element("p", "note");

  constructor(data) {
    this.data = data;
    this.origin = data.start_ns;
    this.view = new View(Math.max(data.measured.span_ns, data.ideal?.span_ns ?? 0, 1), () => this.#draw());
    this.#panels = present([
      new Panel(this, "measured", "Measured", data.measured),
      data.ideal && new Panel(this, "ideal", "On an ideal network", data.ideal),
    ]);
    this.labels = new Labels(data.labels, this.#panels.flatMap((panel) => panel.tracks));
    this.#criticalPath = new Track(data.critical_path);
    const kinds = [
      { name: "messages", entry: { line: "solid", name: "Message, ending at the dot" } },
      { name: "launches", entry: { line: "dashed", name: "Launch, ending at the dot" } },
    ];
    const recorded = kinds.filter(({ name }) => data.arrows[name].count > 0);
    this.#arrows = recorded.map((kind) => ({ ...kind, all: decodeArrows(data.arrows[kind.name]) }));

    const panels = this.#panels.map((panel) => panel.node);
    this.nodes = [this.#controls(), this.#legend, panels, this.#status, this.#caveats, hint(TIMELINE_HINT)];
    this.#recolour();
    new ResizeObserver(() => this.#draw()).observe(this.#panels[0].plot.area);
  }

  /** Brings the time between two instants of the trace into view. */
  jumpTo(start_ns, end_ns) {
    this.view.showBetween(start_ns - this.origin, end_ns - this.origin);
    byId("timeline").scrollIntoView();
    this.#panels[0].plot.area.focus({ preventScroll: true });
  }

  #controls() {
    this.colouring = choice("colouring", ["activity", "region"], this.labels.showLosses() ? "activity" : "region");
    this.showsPath = checkbox("show-path", false);
    this.showsArrows = checkbox("show-arrows", true);
    this.colouring.onchange = () => {
      this.#recolour();
      this.#draw();
    };
    this.showsPath.onchange = this.showsArrows.onchange = () => this.#draw();
    const drawable = this.#arrows.filter(({ all }) => all.length > 0).map(({ name }) => name).join(" and ");
    return element("div", "controls",
      element("label", "", "Colour by ", this.colouring),
      element("label", "", this.showsPath, " Show the critical path"),
      drawable && element("label", "", this.showsArrows, ` Show ${drawable}`),
      element("span", "",
        withAttributes(button("+", "Zoom in", () => this.view.zoom(1 / 2)), { id: "zoom-in" }),
        withAttributes(button("−", "Zoom out", () => this.view.zoom(2)), { id: "zoom-out" }),
        withAttributes(button("Whole run", "Whole run", () => this.view.showBetween(0, this.view.whole)), { id: "zoom-reset" }),
      ),
    );
  }

  #recolour() {
    const { palette, entries } = this.colouring.value === "region" ? this.labels.byRegion() : this.labels.byActivity();
    this.palette = palette;
    this.#entries = entries;
  }

  #draw() {
    const { view } = this;
    const { lines, entries, caveats } = this.#overlay();
    this.#panels.forEach((panel, index) => panel.draw(index === 0 ? lines : []));
    this.#legend.replaceChildren(legend([...this.#entries, ...entries]));

    const last = this.origin + view.to;
    const [firstText, lastText] = [this.origin + view.from, last].map((time) => instant(time, view.width / 100, last));
    this.#status.textContent = `Showing ${firstText} to ${lastText} (${duration(view.width)}).`;
    const step = greatest(this.#panels.flatMap((panel) => panel.tracks.map((track) => track.step)));
    if (step > 1) caveats.push(`Rows are sampled every ${duration(step)} or less, so shorter calls may be missed.`);
    this.#caveats.replaceChildren(...prose([this.data.rows_note, ...caveats].join(" ")));
  }

  /** The lines over the measured timeline, their entries in the legend, and why some are missing. */
  #overlay() {
    const overlay = { lines: [], entries: [], caveats: [] };
    const mostArrows = this.#panels[0].plot.area.clientWidth / PIXELS_PER_ARROW;
    for (const { name, entry, all } of this.showsArrows.checked ? this.#arrows : []) {
      const inView = arrowsInView(all, this.view);
      if (all.length === 0) {
        overlay.caveats.push(`There are too many ${name} to draw; select a part with \`--start\` and \`--end\`.`);
      } else if (inView.length > mostArrows) {
        overlay.caveats.push(`The ${count(inView.length)} ${name} in view are drawn at a closer zoom.`);
      } else if (inView.length > 0) {
        overlay.lines.push(...arrowPaths(name, inView, this.view));
        overlay.entries.push(entry);
      }
    }
    if (this.showsPath.checked) {
      overlay.lines.push(...criticalPathPaths(this.#criticalPath, this.data.measured.span_ns, this.view));
      overlay.entries.push({ line: "critical-path", name: "Critical path" });
    }
    return overlay;
  }
}
