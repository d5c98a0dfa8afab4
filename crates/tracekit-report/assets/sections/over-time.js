// How the run changes as it goes: by window, and by iteration.

function overTimeSection({ over_time }) {
  if (!over_time) return null;
  const { start_ns, span_ns, mean, greatest: busiest } = over_time;
  const entries = [
    MARKS.computing,
    { colour: "#e8c547", name: "Lost while another thread computes" },
    { colour: "#d55e00", name: "Lost on every thread" },
  ];
  const plot = new Plot({ description: "Efficiency over time", height: 120, xTicks: (width) => timeTicks(start_ns, start_ns + span_ns, width) });
  const stacks = mean.map((useful, index) => [useful, busiest[index] - useful, 1 - busiest[index]]);
  plot.drawWithGrid(valueScale(1, wholePercent).ticks, stackedColumns(stacks, entries.map((entry) => entry.colour)));

  const windowNs = span_ns / mean.length;
  const describe = (index) => [
    `${duration(windowNs)} from ${instant(start_ns + index * windowNs, windowNs)}`,
    `Parallel efficiency ${percent(mean[index])}`,
    busiest[index] > 0 && `Load balance ${percent(mean[index], busiest[index])}`,
    `Communication efficiency ${percent(busiest[index])}`,
  ];
  plot.readByCell({ columnCount: mean.length, describe });
  const explanation = `The share of each ${duration(windowNs)} in which the average thread computes, and its gap to the
    busiest thread of that window: imbalance or serialisation. The rest is transfer, start-up or other overhead.`;
  return [legend(entries), plot.node, note(explanation)];
}

function iterationsSection({ iterations }, timeline) {
  if (!iterations) return null;
  const { rows, total, summary } = iterations;
  const jumpTo = (index) => timeline.jumpTo(rows[index].start_ns, rows[index].end_ns);

  const hasGpus = rows[0].device_parallel != null;
  const entries = [hasGpus ? MARKS.kernel : MARKS.computing, { colour: "#e8c547", name: "Lost" }, { colour: "#d55e00", name: "Lost, in an unusual iteration" }];
  const longest = Math.max(1, greatest(rows.map((row) => row.duration_ns)));
  const { top, ticks } = valueScale(Math.max(longest, 5), duration);
  const stack = ({ duration_ns, parallel, device_parallel, unusual }) => {
    const useful = device_parallel ?? parallel;
    const lost = 1 - useful;
    return [useful, unusual ? 0 : lost, unusual ? lost : 0].map((part) => (part * duration_ns) / top);
  };
  const xTicks = (width) => categoryTicks(rows.map((row) => row.index), width);
  const plot = new Plot({ description: "The iterations' durations; Enter shows one in the timeline", height: 120, xTicks, xTitle: "Iteration" });
  const columnsOfTime = stackedColumns(rows.map(stack), entries.map((entry) => entry.colour), rows.length <= 100 ? 0.2 : 0);
  plot.drawWithGrid(ticks, columnsOfTime);
  const describe = (index) => [
    `Iteration ${rows[index].index}${rows[index].unusual ? " (unusual)" : ""}`,
    `${duration(rows[index].duration_ns)} from ${instant(rows[index].start_ns, rows[index].duration_ns / 100)}`,
    hasGpus
      ? `Device efficiency ${percent(rows[index].device_parallel)}`
      : [`Parallel efficiency ${percent(rows[index].parallel)}`, `Load balance ${percent(rows[index].load_balance)}`],
  ];
  plot.readByCell({ columnCount: rows.length, describe, choose: jumpTo });

  const options = rows.map((row) => `${row.index}: ${duration(row.duration_ns)}${row.unusual ? ", unusual" : ""}`);
  const chosen = choice("iteration", options, options[rows.findIndex((row) => row.duration_ns === longest)]);
  const show = withAttributes(button("Show in the timeline", "Show in the timeline", () => jumpTo(chosen.selectedIndex)), { id: "show-iteration" });
  return [
    element("p", "", summary),
    element("div", "controls", element("label", "", "Iteration ", chosen), show),
    legend(rows.some((row) => row.unusual) ? entries : entries.slice(0, 2)),
    plot.node,
    total > rows.length && note(`Each column is the longest of a group of neighbours among the ${count(total)} iterations.`),
    hint("A double click on a column shows it in the timeline, and `--iterations N` makes a report of one."),
  ];
}
