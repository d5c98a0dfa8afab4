// Where the time goes: by region, call path, counter and file.

/** A name that may have been shortened, with the whole of it on hovering. */
function regionName({ name, full_name }) {
  return full_name ? withAttributes(element("span", "", name), { title: full_name }) : name;
}

/** The names of OpenMP's regions hold their line already. */
const sourceLine = (name, source) => source && !name.includes(source) && element("span", "source", ` ${source}`);

function activitiesBar({ activities }) {
  const total = sum(activities.map((activity) => activity.time_ns));
  const shown = activities.filter((activity) => activity.time_ns >= total / 2000).sort((a, b) => b.time_ns - a.time_ns);
  if (total === 0) return null;
  const bar = element("div", "stack");
  for (const { name, time_ns } of shown) {
    const part = bar.appendChild(element("span"));
    Object.assign(part.style, { flex: time_ns / total, background: ACTIVITIES[name].colour });
  }
  const entries = shown.map(({ name, time_ns }) => ({ colour: ACTIVITIES[name].colour, name: `${ACTIVITIES[name].name} ${percent(time_ns, total)}` }));
  return figure("The CPU threads' time by activity", bar, legend(entries));
}

function regionsTable({ regions, thread_ns, rank_count }) {
  const most = greatest(regions.rows.map((row) => row.max_exclusive_ns));
  const spread = (row) => meter(most, ["pale", 0, row.mean_exclusive_ns], ["range", row.min_exclusive_ns, row.max_exclusive_ns]);
  const hasRanks = rank_count > 1;
  const bars = hasRanks ? " A bar is the mean of the ranks, and its whisker spans the least to the most." : "";
  return figure("Calls on the CPU",
    table(regions.rows, [
      ["Region", "name", regionName],
      ["Calls", "number", (row) => count(row.calls)],
      ["Inclusive", "number", (row) => duration(row.inclusive_ns)],
      ["Exclusive", "number", (row) => duration(row.exclusive_ns)],
      ["Share", "number", (row) => percent(row.exclusive_ns, thread_ns)],
      !hasRanks && ["Exclusive time", "graphic", (row) => meter(most, ["", 0, row.exclusive_ns])],
      hasRanks && ["Exclusive, by rank", "graphic", spread],
      hasRanks && ["Least", "number", (row) => duration(row.min_exclusive_ns)],
      hasRanks && ["Most", "number", (row) => duration(row.max_exclusive_ns)],
      hasRanks && ["Most on", "nowrap labelled", (row) => `rank ${row.max_rank}`],
    ]),
    note(`Times are summed over the threads, and shares are of all their time.${bars}`),
    omitted(regions, "region", "profile"),
  );
}

function samplesTable({ samples, sample_count }) {
  return figure("Samples",
    table(samples.rows, [
      ["Innermost function", "name", regionName],
      ["Samples", "number", (row) => count(row.count)],
      ["Share", "number", (row) => percent(row.count, sample_count)],
      ["Of all samples", "graphic", (row) => meter(sample_count, ["", 0, row.count])],
    ]),
    omitted(samples, "function", "profile"),
  );
}

function regionsSection(run) {
  const parts = present([activitiesBar(run), run.regions.total > 0 && regionsTable(run), run.samples.total > 0 && samplesTable(run)]);
  return parts.length > 0 ? parts : null;
}

/** How many rows of the call tree are open at first, roughly. */
const OPEN_TREE_ROWS = 20;

/** Gives each of the nodes, which are in depth-first order, its `parent` and `children`, and opens the heaviest. */
function linkTree(nodes) {
  const ancestors = [];
  for (const node of nodes) {
    node.parent = ancestors[node.depth - 1];
    node.children = [];
    node.parent?.children.push(node);
    ancestors[node.depth] = node;
  }
  let shown = nodes.filter((node) => !node.parent).length;
  for (const node of nodes.toSorted((a, b) => b.inclusive_ns - a.inclusive_ns)) {
    node.isOpen = (node.parent?.isOpen ?? true) && shown < OPEN_TREE_ROWS;
    if (node.isOpen) shown += node.children.length;
  }
}

function callTreeSection({ call_tree, thread_ns }) {
  const nodes = call_tree.rows;
  if (!nodes.some((node) => node.depth > 0)) return null;
  linkTree(nodes);
  const branch = (node) => {
    const toggle = () => {
      node.isOpen = !node.isOpen;
      fold();
    };
    node.button = node.children.length > 0 ? button("", `Calls from ${node.name}`, toggle) : null;
    const name = element("span", "", node.name, sourceLine(node.name, node.source));
    const cell = element("span", "branch", node.button ?? element("span"), name);
    cell.style.marginLeft = `min(${node.depth}em, 40%)`;
    return cell;
  };
  const tree = table(nodes, [
    ["Call path", "name", branch],
    ["Calls", "number", (node) => (node.calls > 0 ? count(node.calls) : "")],
    ["Inclusive", "number", (node) => duration(node.inclusive_ns)],
    ["Exclusive", "number", (node) => duration(node.exclusive_ns)],
    ["Share", "number", (node) => percent(node.inclusive_ns, thread_ns)],
    ["Own time, callees", "graphic", (node) => meter(thread_ns, ["", 0, node.exclusive_ns], ["pale", node.exclusive_ns, node.inclusive_ns])],
  ]);
  function fold() {
    nodes.forEach((node, index) => {
      node.isShown = !node.parent || (node.parent.isShown && node.parent.isOpen);
      tree.tBodies[0].rows[index].hidden = !node.isShown;
      node.button?.setAttribute("aria-expanded", node.isOpen);
    });
  }
  fold();
  const explanation = "Times are summed over the CPU threads. A share includes callees, and is of all their time.";
  return [tree, note(explanation), omitted(call_tree, "call path", "profile --paths")];
}

function countersSection({ counter_names, counters, ipc, frequency_hz }) {
  const figures = present([
    ipc != null && `completes ${ipc.toFixed(2)} instructions per cycle`,
    frequency_hz != null && `runs at ${gigahertz(frequency_hz)}`,
  ]);
  if (figures.length === 0 && counters.rows.length === 0) return null;
  const counterColumn = (name, index) => [name, "number wraps", (row) => (row.values[index] == null ? "" : large(row.values[index]))];
  return [
    figures.length > 0 && paragraph(`Useful computation ${figures.join(" and ")}.`),
    counters.rows.length > 0 && [
      table(counters.rows, [
        ["Region", "name", regionName],
        counters.rows.some((row) => row.ipc != null) && ["IPC", "number", (row) => row.ipc?.toFixed(2)],
        ...counter_names.map(counterColumn),
      ]),
      note("Counts exclude callees; k, M, G and T are powers of 1,000. `tracekit profile --counters` has every region and counter."),
    ],
  ];
}

function filesSection({ files }) {
  if (files.total === 0) return null;
  const rate = (row) => (row.time_ns > 0 ? `${bytes((1e9 * (row.bytes_read + row.bytes_written)) / row.time_ns)}/s` : "");
  return [
    table(files.rows, [
      ["File", "name", (row) => row.name],
      ["Operations", "number", (row) => count(row.operations)],
      ["Read", "number", (row) => bytes(row.bytes_read)],
      ["Written", "number", (row) => bytes(row.bytes_written)],
      ["Time", "number", (row) => duration(row.time_ns)],
      ["Rate per thread", "number", rate],
    ]),
    omitted(files, "file", "profile"),
  ];
}
