// A scaling study: the table of efficiencies by run, and its plots.

/** More runs than this go on in a further table. */
const RUNS_PER_TABLE = 6;

function gradedCell(name, value) {
  if (value == null) return "";
  if (isUnjudged(name)) return element("span", "grade", percent(value));
  const grade = !isPoor(value) ? "good" : value >= 0.6 ? "fair" : "poor";
  return element("span", `grade ${grade}`, percent(value));
}

function studyTableSection({ runs, factors }) {
  if (factors.length === 0) return null;
  const name = (row) => {
    const cell = element("span", row.depth === 0 ? "root" : "", factorName(row.name));
    cell.style.paddingLeft = `${row.depth}em`;
    return cell;
  };
  const runColumns = runs.map((run, index) => [counted(run.threads, "thread"), "number", (row) => gradedCell(row.name, row.values[index])]);
  const tables = [];
  for (let first = 0; first < runColumns.length; first += RUNS_PER_TABLE) {
    tables.push(figure(null, table(factors, [["Efficiency", "name", name], ...runColumns.slice(first, first + RUNS_PER_TABLE)])));
  }
  const grades = [["good", "80% or more"], ["fair", "60% to 80%"], ["poor", "Below 60%"]];
  return [
    legend(grades.map(([grade, text]) => ({ colour: `var(--${grade}-cell)`, name: text }))),
    tables,
    note("Each is explained by those indented under it. Scalabilities are against the smallest run, and can exceed 100%."),
  ];
}

/** A line across the runs, which are at `places`, for each of the `series`. Those have a `name`, `values`, and perhaps `isDashed`. */
function runsChart(title, runs, places, series, format) {
  const { top, ticks } = valueScale(Math.max(1, greatest(series.flatMap(({ values }) => values))), format);
  const xTicks = (width) => spacedTicks(runs.map((run, index) => [places[index], run.threads]), width);
  const plot = new Plot({ description: title, className: "compact", height: 200, xTicks, xTitle: "Threads" });
  const colourOf = (index) => (series[index].isDashed ? "var(--ink)" : SERIES_COLOURS[index % SERIES_COLOURS.length]);
  const curve = ({ values, isDashed }, index) => {
    const points = present(values.map((value, run) => value != null && { x: places[run], y: 1 - value / top }));
    const stroke = { "stroke-width": isDashed ? 1 : 2, "stroke-dasharray": isDashed ? "4 3" : "none" };
    const segments = points.slice(1).map(({ x, y }, before) => line([points[before].x, points[before].y], [x, y], stroke));
    const dots = !isDashed && points.map(({ x, y }) => shape("circle", { cx: cssPercent(x), cy: cssPercent(y), r: 3 }));
    return shape("g", { style: `stroke: ${colourOf(index)}; fill: ${colourOf(index)}` }, segments, dots);
  };
  plot.drawWithGrid(ticks, series.map(curve));
  const describe = (run) => [
    `${runs[run].trace}, ${counted(runs[run].threads, "thread")}`,
    series.map(({ name, values }) => values[run] != null && `${name}: ${format(values[run])}`),
  ];
  plot.readByCell({ places, describe });
  const entries = series.map(({ name, isDashed }, index) => (isDashed ? { name, line: "dashed" } : { name, colour: colourOf(index) }));
  return figure(title, legend(entries), plot.node);
}

function studyPlotsSection({ runs: allRuns, factors }) {
  // Those with nothing to judge come last.
  const runs = allRuns.filter((run) => run.threads > 0);
  if (factors.length === 0) return null;
  const speedups = [
    { name: "Measured", values: runs.map((run) => (run.measured_ns > 0 ? run.speedup : null)) },
    { name: "Ideal", values: runs.map((run) => share(run.threads, runs[0].threads)), isDashed: true },
  ];
  const efficiencies = factors.filter(({ depth }) => depth <= 1).map(({ name, values }) => ({ name: factorName(name), values: values.slice(0, runs.length) }));
  // Speed-ups are drawn to scale, so that the ideal is a straight line.
  const mostThreads = greatest(runs.map((run) => run.threads));
  const toScale = runs.map((run) => 0.95 * share(run.threads, mostThreads));
  const evenly = runs.map((_, index) => (index + 0.5) / runs.length);
  return columns(
    runsChart("Speed-up", runs, toScale, speedups, (value) => count(Number(value.toFixed(2)))),
    runsChart("Efficiency", runs, evenly, efficiencies, wholePercent),
  );
}

function studyRunsSection({ runs }) {
  return table(runs, [
    ["Trace", "name", (run) => run.trace],
    ["Ranks", "number", (run) => count(run.processes)],
    ["Threads", "number", (run) => count(run.threads)],
    ["Run time", "number", (run) => duration(run.measured_ns)],
    ["Speed-up", "number", (run) => (run.measured_ns > 0 ? run.speedup.toFixed(2) : "")],
    runs.some((run) => run.ipc != null) && ["IPC", "number", (run) => run.ipc?.toFixed(2)],
    runs.some((run) => run.frequency_hz != null) && ["Frequency", "number", (run) => run.frequency_hz && gigahertz(run.frequency_hz)],
    ["By itself", "prose", (run) => run.verdict],
  ]);
}
