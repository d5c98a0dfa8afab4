// GPUs and threads.

function devicesSection({ devices, kernels, kernel_ns, run_ns: runNs }) {
  if (devices.total === 0) return null;
  const hasCollectives = devices.rows.some((row) => row.collective_ns > 0);
  const overlap = (row) => (row.collective_ns > 0 ? percent(row.overlap_ns, row.collective_ns) : "");
  const use = (row) => meter(runNs, ["", 0, row.kernel_ns], ["pale", row.kernel_ns, row.busy_ns]);
  const overlapNote = hasCollectives ? " Overlapped is the share of the collectives' time in which another kernel runs too." : "";
  const devicesTable = table(devices.rows, [
    ["Device", "name", (row) => `rank ${row.rank}, ${row.name}`],
    ["Kernels", "number", (row) => count(row.kernels)],
    ["In kernels", "number", (row) => percent(row.kernel_ns, runNs)],
    ["Only copying", "number", (row) => percent(row.busy_ns - row.kernel_ns, runNs)],
    ["Idle", "number", (row) => percent(Math.max(runNs - row.busy_ns, 0), runNs)],
    ["Kernels, copies", "graphic", use],
    hasCollectives && ["Collectives", "number", (row) => duration(row.collective_ns)],
    hasCollectives && ["Overlapped", "number", overlap],
  ]);
  const longest = greatest(kernels.rows.map((row) => row.exclusive_ns));
  const kernelsTable = table(kernels.rows, [
    ["Kernel or copy", "name", regionName],
    ["Calls", "number", (row) => count(row.calls)],
    ["Time", "number", (row) => duration(row.exclusive_ns)],
    ["Mean", "number", (row) => duration(share(row.exclusive_ns, row.calls))],
    ["Share", "number", (row) => percent(row.exclusive_ns, kernel_ns)],
    ["Against the longest", "graphic", (row) => meter(longest, ["", 0, row.exclusive_ns])],
  ]);
  return [
    figure(null, devicesTable, note(`Shares are of the run. Streams that work at once count once.${overlapNote}`), omitted(devices, "device", "profile")),
    kernels.total > 0 && figure("The longest kernels and copies", kernelsTable, note("Times are summed over streams, and shares are of all their work."), omitted(kernels, "kernel", "profile")),
  ];
}

/** A bar of time by activity for each CPU thread that has a row in the timeline. */
function threadsChart(threads, { labels, measured }) {
  const timeIn = (thread, mark) => thread.time_by_mark[labels.marks.indexOf(mark)];
  const marks = Object.keys(MARKS).filter((mark) => mark !== "absent" && threads.some((thread) => timeIn(thread, mark) > 0));
  const runNs = Math.max(measured.span_ns, 1);
  const bar = (thread, row) => {
    let left = 0;
    return marks.map((mark) => {
      const width = timeIn(thread, mark) / runNs;
      left += width;
      return rectangle(MARKS[mark].colour, left - width, (row + 0.1) / threads.length, width, 0.8 / threads.length);
    });
  };
  const height = Math.min(rowPitch(threads.length), 16) * threads.length;
  const plot = new Plot({ description: "Each thread's time by activity", height, xTicks: (width) => timeTicks(0, runNs, width) });
  plot.draw(shape("svg", {}, threads.map(bar)));
  plot.drawYAxis(rowTicks(threads, height));
  const describe = (_, row) => {
    const thread = threads[row];
    const part = (mark) => `${MARKS[mark].name}: ${duration(timeIn(thread, mark))} (${percent(timeIn(thread, mark), runNs)})`;
    return [thread.description, marks.filter((mark) => timeIn(thread, mark) > 0).map(part)];
  };
  plot.readByCell({ rowCount: threads.length, describe });
  return figure("Each thread's time by activity", legend([...marks.map((mark) => MARKS[mark]), MARKS.absent]), plot.node);
}

function parallelRegionsTable(regions, runNs) {
  return figure("Parallel regions",
    table(regions.rows, [
      ["Region", "name", regionName],
      ["Time", "number", (row) => duration(row.time_ns)],
      ["Of the run", "number", (row) => percent(row.time_ns, runNs)],
      ["Efficiency", "number", (row) => percent(row.parallel)],
      ["Load balance", "number", (row) => percent(row.load_balance)],
      ["Busiest thread", "number", (row) => percent(row.communication)],
      regions.rows.some((row) => row.ipc != null) && ["IPC", "number", (row) => row.ipc?.toFixed(2)],
      ["Useful, lost", "graphic", (row) => meter(regions.rows[0].time_ns, ["loss", 0, row.time_ns], ["", 0, row.parallel * row.time_ns])],
    ]),
    note(`Time is the longest that a thread spends in the region. Its efficiency is the useful share of the average
      thread: the load balance times the useful share of the busiest.`),
    omitted(regions, "parallel region", "replay --by-region"),
  );
}

function threadsSection({ timelines, parallel_regions, run_ns }) {
  const threads = timelines.measured.rows.filter((row) => !row.is_gpu);
  const hasWorkers = threads.some((thread) => thread.is_worker);
  if (!hasWorkers && parallel_regions.total === 0) return null;
  return [
    hasWorkers && threadsChart(threads, timelines),
    parallel_regions.total > 0 && parallelRegionsTable(parallel_regions, run_ns),
  ];
}
