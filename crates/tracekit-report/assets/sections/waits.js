// Root causes, waits and the critical path.

const WAIT_MEANINGS = {
  "late-sender": "a receive waits until the send begins",
  "late-receiver": "a send waits until the receive is posted",
  "wait-at-collective": "members wait for the last to arrive",
  "late-broadcast": "members wait for the root",
  "early-reduce": "the root waits for the last member",
  "wait-at-thread-barrier": "threads wait for the last of their team",
  "lock-contention": "a thread waits for the holder of a lock",
  "wait-at-fence": "ranks wait for the last to reach a fence",
  "late-post": "an origin waits for its target to open the window",
  "early-wait": "a target waits for its origins to finish",
  "wait-for-task": "a thread waits for a task on another thread",
  "wait-for-thread": "a thread waits for another to end",
  "wait-for-device": "the host waits for a kernel or a copy",
};

/** Waiting for a smaller share of the run gets no section on its causes or its ranks. */
const NEGLIGIBLE = 0.001;

const rankShares = (ranks, whole) =>
  ranks.map(({ rank, time_ns }) => element("span", "rank-share", `rank ${rank} (${percent(time_ns, whole)})`));

/** A region, over the calls that lead to it. */
const regionInPath = ({ region, path, source }) => [region, sourceLine(region, source), path.length > 1 && callPath(path)];

function causesSection({ causes, all_waiting_ns, devices, rank_count, run_ns }) {
  if (causes.total === 0 || all_waiting_ns < NEGLIGIBLE * run_ns) return null;
  const hosts = devices.total > 0 ? " It includes that of hosts for their GPUs, which is no fault." : "";
  const costliest = causes.rows[0].cost_ns;
  return [
    paragraph("Each wait is charged to the code whose extra time began it, through any chain of waits."),
    table(causes.rows, [
      ["Cause", "name", regionInPath],
      ["Waiting caused", "number", (row) => duration(row.cost_ns)],
      ["Share", "number", (row) => percent(row.cost_ns, all_waiting_ns)],
      ["Direct", "number", (row) => duration(row.direct_ns)],
      ["Passed on", "number", (row) => duration(row.cost_ns - row.direct_ns)],
      ["Direct, passed on", "graphic", (row) => meter(costliest, ["", 0, row.direct_ns], ["pale", row.direct_ns, row.cost_ns])],
      rank_count > 1 && ["Mostly on", "labelled", (row) => rankShares(row.ranks, row.cost_ns)],
    ]),
    note(`Waiting is summed over all who wait, so it can exceed the run time.${hosts}`),
    omitted(causes, "cause", "waits --paths"),
  ];
}

function waitsSection({ waits, waiting_ns, rank_count }) {
  if (waits.total === 0) return null;
  const kinds = [...new Set(waits.rows.map((row) => row.kind))].filter((kind) => kind in WAIT_MEANINGS);
  return [
    waiting_ns > 0 && paragraph(`Summed over all ranks, ${duration(waiting_ns)} is spent waiting for another rank.`),
    table(waits.rows, [
      ["Waiting call", "name", regionInPath],
      ["Kind", "nowrap", (row) => row.kind],
      ["Calls", "number", (row) => count(row.count)],
      ["Waiting", "number", (row) => duration(row.time_ns)],
      ["Against the longest", "graphic", (row) => meter(waits.rows[0].time_ns, ["", 0, row.time_ns])],
      rank_count > 1 && ["Waiting for", "labelled", (row) => rankShares(row.ranks, row.time_ns)],
    ]),
    note(`${kinds.map((kind) => `${kind}: ${WAIT_MEANINGS[kind]}`).join("; ")}.`),
    omitted(waits, "row", "waits --paths"),
  ];
}

function criticalPathSection({ critical_path, critical_path_ns, rank_count, timelines }) {
  const { rows } = critical_path;
  if (rows.length === 0 || timelines.measured.rows.length < 2) return null;
  const hasRanks = rank_count > 1;
  const bar = ({ time_ns, excess_ns }) => {
    const even = hasRanks ? time_ns - excess_ns : time_ns;
    return meter(rows[0].time_ns, ["", 0, even], ["loss", even, time_ns]);
  };
  const isShort = critical_path_ns < 0.98 * timelines.measured.span_ns;
  const rest = isShort ? "The rest of the run lies before its first event or after its last." : "";
  return [
    paragraph(`The chain of activity that never waits, and so decides the run time, is ${duration(critical_path_ns)} long. ${rest}`),
    table(rows, [
      ["Region", "name", regionInPath],
      ["On the path", "number", (row) => duration(row.time_ns)],
      ["Share", "number", (row) => percent(row.time_ns, critical_path_ns)],
      hasRanks && ["Average", "number", (row) => duration(row.average_ns)],
      hasRanks && ["Excess", "number", (row) => duration(row.excess_ns)],
      ["Against the longest", "graphic", bar],
      hasRanks && ["Mostly on", "labelled", (row) => rankShares(row.ranks, row.time_ns)],
    ]),
    hasRanks && note("The excess over the average, in orange, is the most that balancing the region could gain."),
    omitted(critical_path, "region", "waits --paths"),
  ];
}
