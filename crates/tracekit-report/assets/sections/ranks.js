// Who sends to whom, and who waits for whom.

const groupName = ({ first, last }) => (first === last ? `rank ${first}` : `ranks ${first}–${last}`);
const groupTicks = (groups, length, room) => categoryTicks(groups.map((group) => group.first), length, room);
const groupingNote = (groups) => groups[0].first !== groups[0].last && note("Neighbouring ranks are summed in groups.");

/** A matrix is at least this many pixels high. */
const LEAST_MATRIX_SIDE = 240;

function matrixChart(matrix, groups) {
  const cells = matrix.map(([sender, receiver, messages, size]) => ({ sender, receiver, messages, bytes: size }));
  const side = groups.length;
  const xTicks = (width) => groupTicks(groups, width);
  const plot = new Plot({ description: "Messages by sender and receiver", className: "compact square", xTicks, xTitle: "Receiver (senders go down)" });
  plot.drawYAxis(groupTicks(groups, LEAST_MATRIX_SIDE, LABEL_HEIGHT));
  const measure = choice("matrix-measure", ["bytes", "messages"]);
  const scale = element("div");
  const draw = () => {
    const most = Math.max(1, greatest(cells.map((cell) => cell[measure.value])));
    const size = (side <= 32 ? 0.94 : 1) / side;
    const square = (cell) => rectangle(heat(cell[measure.value] / most), cell.receiver / side, cell.sender / side, size, size);
    plot.draw(shape("svg", { "shape-rendering": "crispEdges" }, rectangle("var(--faint)", 0, 0, 1, 1), shape("g", {}, cells.map(square))));
    const upTo = measure.value === "bytes" ? bytes(most) : counted(most, "message");
    scale.replaceChildren(element("ul", "legend",
      element("li", "", swatch("var(--faint)"), "No messages"),
      element("li", "", "0 ", swatch(`linear-gradient(to right, ${HEAT})`, "scale"), upTo),
    ));
  };
  measure.onchange = draw;
  draw();
  const describe = (receiver, sender) => {
    const cell = cells.find((candidate) => candidate.sender === sender && candidate.receiver === receiver);
    return [`${groupName(groups[sender])} to ${groupName(groups[receiver])}`, cell ? `${counted(cell.messages, "message")}, ${bytes(cell.bytes)}` : "No messages"];
  };
  plot.readByCell({ columnCount: side, rowCount: side, describe });
  return figure("The matrix", element("div", "controls", element("label", "", "Colour by ", measure)), scale, plot.node, groupingNote(groups));
}

function messagesSection({ matrix, pairs, rank_groups }) {
  if (matrix.length === 0) return null;
  const messages = sum(matrix.map((cell) => cell[2]));
  const size = sum(matrix.map((cell) => cell[3]));
  const heaviest = table(pairs.rows, [
    ["Pair", "name", (row) => `rank ${row.sender} to rank ${row.receiver}`],
    ["Messages", "number", (row) => count(row.messages)],
    ["Bytes", "number", (row) => bytes(row.bytes)],
    ["Share", "number", (row) => percent(row.bytes, size)],
  ]);
  return [
    paragraph(`${counted(messages, "message")}, ${bytes(size)}; ${bytes(size / messages)} on average.`),
    columns(matrixChart(matrix, rank_groups), figure("The heaviest pairs", heaviest, omitted(pairs, "pair", "messages"))),
  ];
}

function ranksSection({ waiting_ns, run_ns, rank_groups: groups }) {
  if (waiting_ns <= NEGLIGIBLE * run_ns) return null;
  const caused = { colour: "#d55e00", name: "Others wait for this rank" };
  const waited = { colour: "#1474b8", name: "This rank waits" };
  const most = valueScale(greatest(groups.flatMap((group) => [group.caused_ns, group.waited_ns])), duration).top;
  const bars = (group, index) => {
    const x = (index + 0.1) / groups.length;
    const width = 0.8 / groups.length;
    const up = group.caused_ns / most / 2;
    return [rectangle(caused.colour, x, 0.5 - up, width, up), rectangle(waited.colour, x, 0.5, width, group.waited_ns / most / 2)];
  };
  const plot = new Plot({ description: "Waiting by rank", height: 160, xTicks: (width) => groupTicks(groups, width), xTitle: "Rank" });
  plot.drawWithGrid([0, 0.25, 0.5, 0.75, 1].map((y) => [y, duration(Math.abs(2 * y - 1) * most)]), groups.map(bars));
  const describe = (index) => [
    groupName(groups[index]),
    `Waited ${duration(groups[index].waited_ns)}`,
    `Was waited for ${duration(groups[index].caused_ns)}`,
    `On the critical path for ${duration(groups[index].critical_path_ns)}`,
  ];
  plot.readByCell({ columnCount: groups.length, describe });
  return [legend([caused, waited]), plot.node, groupingNote(groups)];
}
