// Fills the page's sections. Each function returns the nodes of one.

const report = JSON.parse(byId("data").textContent);

const paragraph = (text) => element("p", "", text);

function omitted({ rows, total }, noun, command) {
  const text = `The first ${rows.length} of ${counted(total, noun)}; "tracekit ${command} --json" lists them all.`;
  return total > rows.length ? [note(text)] : [];
}

function factorTree(tree) {
  const factor = ([depth, name, value, meaning]) => {
    const cells = [element("span", "", name), meter(1, ["", 0, Math.min(value, 1)]), element("span", "", percent(value))];
    const node = element("div", `factor depth-${depth} ${Math.round(1000 * value) < 800 ? "poor" : ""}`, ...cells);
    node.title = meaning ?? "";
    return node;
  };
  return tree.map(factor);
}

function efficiencySection({ efficiency, no_efficiency }) {
  if (!efficiency) return [paragraph(no_efficiency)];
  const { mpi, openmp } = efficiency;
  const nodes = factorTree([
    [0, "Parallel efficiency", efficiency.parallel, "The mean useful time, over the run time"],
    [1, "Load balance", efficiency.load_balance, "The mean useful time, over the greatest"],
    [1, "Communication", efficiency.communication, "The greatest useful time, over the run time"],
    [2, "Serialisation", efficiency.serialisation, "The greatest useful time, over the run time on an ideal network"],
    [2, "Transfer", efficiency.transfer, "The run time on an ideal network, over the measured one"],
  ]);
  if (mpi) {
    nodes.push(element("hr"), ...factorTree([
      [0, "MPI's part", mpi.parallel, "The mean time outside MPI, over the run time"],
      [1, "Load balance", mpi.load_balance],
      [1, "Communication", mpi.communication],
      [0, "The threads' part", openmp.parallel, "The share of the time outside MPI that the threads use"],
      [1, "Load balance", openmp.load_balance],
      [1, "Communication", openmp.communication],
    ]));
  }
  return [...nodes, note("Each is the product of those under it. Below 80% deserves a look.")];
}

function regionsSection({ regions, exclusive_ns, states }) {
  const nodes = [];
  if (regions.total > 0) {
    const greatest = Math.max(...regions.rows.map((row) => row.max_exclusive_ns));
    const spread = (row) =>
      meter(greatest, ["mean", 0, row.mean_exclusive_ns], ["range", row.min_exclusive_ns, row.max_exclusive_ns]);
    nodes.push(table(regions.rows, [
      ["Region", "name", (row) => row.name],
      ["Calls", "number", (row) => count(row.calls)],
      ["Inclusive", "number", (row) => duration(row.inclusive_ns)],
      ["Exclusive", "number", (row) => duration(row.exclusive_ns)],
      ["Share", "number", (row) => percent(row.exclusive_ns, exclusive_ns)],
      ["Exclusive time per rank", "graphic", spread],
      ["Least", "number", (row) => duration(row.min_exclusive_ns)],
      ["Mean", "number", (row) => duration(row.mean_exclusive_ns)],
      ["Most", "number", (row) => duration(row.max_exclusive_ns)],
      ["Most on", "nowrap", (row) => `rank ${row.max_rank}`],
    ]), note("Summed over all threads; shares are of the time inside regions. A bar is the mean, and its whisker spans least to most."));
    nodes.push(...omitted(regions, "region", "profile"));
  }
  if (states.total > 0) {
    const total = states.rows.reduce((sum, row) => sum + row.time_ns, 0);
    nodes.push(table(states.rows, [
      ["State", "name", (row) => row.name],
      ["Time", "number", (row) => duration(row.time_ns)],
      ["Share", "number", (row) => percent(row.time_ns, total)],
      ["", "graphic", (row) => meter(total, ["", 0, row.time_ns])],
    ]), ...omitted(states, "state", "profile"));
  }
  return nodes.length > 0 ? nodes : [paragraph("The trace records no calls or states.")];
}

const shares = (ranks, whole) => ranks.map(({ rank, time_ns }) => `rank ${rank} (${percent(time_ns, whole)})`).join(", ");

function waitsSection({ waits, waiting_ns, mpi_ns }) {
  if (waits.total === 0) return [paragraph(mpi_ns > 0 ? "No MPI call waited for another rank." : "The trace has no MPI calls to wait in.")];
  const meanings = {
    "late-sender": "a receive waits until the send begins",
    "late-receiver": "a send waits until the receive is posted",
    "wait-at-collective": "members wait for the last to arrive",
    "late-broadcast": "members wait for the root",
    "early-reduce": "the root waits for the last member",
  };
  const kinds = [...new Set(waits.rows.map((row) => row.kind))];
  return [
    paragraph(`${duration(waiting_ns)} of the ${duration(mpi_ns)} in MPI (${percent(waiting_ns, mpi_ns)}) is waiting, summed over all ranks.`),
    table(waits.rows, [
      ["Kind", "nowrap", (row) => row.kind],
      ["MPI call", "name", (row) => row.call],
      ["Called from", "name", (row) => row.region],
      ["Calls", "number", (row) => count(row.count)],
      ["Waiting", "number", (row) => duration(row.time_ns)],
      ["", "graphic", (row) => meter(waiting_ns, ["", 0, row.time_ns])],
      ["Waiting for", "", (row) => shares(row.caused_by, row.time_ns)],
    ]),
    note(`${kinds.map((kind) => `${kind}: ${meanings[kind]}`).join("; ")}.`),
    ...omitted(waits, "row", "waits"),
  ];
}

function criticalPathSection({ critical_path, critical_path_ns, timelines }) {
  if (critical_path.total === 0) return [paragraph("The trace takes no time.")];
  const rows = critical_path.rows.filter((row, index) => index === 0 || row.time_ns >= critical_path_ns / 1000);
  const bar = ({ time_ns, excess_ns }) =>
    meter(critical_path.rows[0].time_ns, ["", 0, time_ns - excess_ns], ["excess", time_ns - excess_ns, time_ns]);
  const isShort = critical_path_ns < 0.98 * timelines.measured.span_ns;
  const rest = isShort ? "The rest of the run lies before its first event or after its last." : "";
  const outside = rows.some((row) => row.region === "(no region)") ? "(no region) is the time outside every traced call." : "";
  return [
    paragraph(`The chain of activity that never waits, and so decides the run time, is ${duration(critical_path_ns)} long. ${rest}`),
    table(rows, [
      ["Region", "name", (row) => row.region],
      ["On the path", "number", (row) => duration(row.time_ns)],
      ["Share", "number", (row) => percent(row.time_ns, critical_path_ns)],
      ["Average rank", "number", (row) => duration(row.average_ns)],
      ["Excess", "number", (row) => duration(row.excess_ns)],
      ["", "graphic", bar],
      ["Mostly on", "", (row) => shares(row.ranks, row.time_ns)],
    ]),
    note(`The excess over the average rank, in orange, is what balancing the region would gain. ${outside}`),
    ...omitted({ ...critical_path, rows }, "region", "waits"),
  ];
}

const grouping = (groups) => (groups[0].first === groups[0].last ? [] : [note("Neighbouring ranks are summed in groups.")]);

function messagesSection({ matrix, rank_groups }) {
  if (matrix.length === 0) return [paragraph("The trace has no matched point-to-point messages.")];
  const [messages, size] = [2, 3].map((column) => matrix.reduce((sum, cell) => sum + cell[column], 0));
  const { choice, canvas } = matrixChart(matrix, rank_groups);
  const summary = paragraph(`${counted(messages, "message")}, ${bytes(size)}; ${bytes(size / messages)} on average.`);
  return [element("div", "bar", summary, element("label", "", "Show ", choice)), canvas, ...grouping(rank_groups)];
}

function ranksSection({ waits, rank_groups }) {
  return waits.total === 0 ? [paragraph("No rank waited in MPI.")] : [...ranksChart(rank_groups), ...grouping(rank_groups)];
}

function findingsSection({ findings }) {
  if (findings.length === 0) return [paragraph("Nothing is irregular: the trace is complete, and its messages match.")];
  const where = ({ positions }) => (positions.length > 0 ? [note(`First at ${positions.join("; ")}`)] : []);
  return [table(findings, [
    ["Severity", "nowrap", (row) => element("span", row.severity, row.severity)],
    ["Finding", "nowrap", (row) => element("code", "", row.code)],
    ["Count", "number", (row) => count(row.count)],
    ["What it means", "prose", (row) => [`${row.message}. ${row.advice}`, ...where(row)]],
  ])];
}

document.title = `${report.title} – tracekit report`;
byId("title").textContent = report.title;
byId("facts").append(...report.facts.map(([name, value]) => element("div", "", element("dt", "", name), element("dd", "", value))));
byId("conclusions").append(...report.conclusions.map(({ caution, claim, detail }) =>
  element("li", caution ? "caution" : "", element("strong", "", claim), ` ${detail}`)));
byId("efficiency").append(...efficiencySection(report));
if (report.timelines.measured.rows.length > 0) new Timelines(report.timelines);
else byId("timeline").hidden = true;
byId("over-time").append(...(report.over_time ? overTimeChart(report.over_time) : [paragraph("This needs several ranks or threads that run for some time.")]));
byId("regions").append(...regionsSection(report));
byId("waits").append(...waitsSection(report));
byId("critical-path").append(...criticalPathSection(report));
byId("messages").append(...messagesSection(report));
byId("ranks").append(...ranksSection(report));
byId("findings").append(...findingsSection(report));
