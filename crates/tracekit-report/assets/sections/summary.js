// The top of the page and its end: conclusions, efficiencies and checks.
// Each function named after a section returns its content, or null if the run has none.

/** POP's threshold for an efficiency that deserves a look. */
const ACCEPTABLE = 0.8;
const isPoor = (efficiency) => Math.round(1000 * efficiency) < 1000 * ACCEPTABLE;

function conclusionsSection({ conclusions }) {
  const item = ({ kind, claim, detail, path }) =>
    element("li", kind, element("strong", "", prose(claim)), " ", callPath(path), prose(detail));
  return element("ul", "", conclusions.map(item));
}

function efficiencySection({ factors, no_factors }) {
  if (no_factors) return paragraph(no_factors);
  const trees = [];
  for (const { depth, name, value } of factors) {
    if (depth === 0) trees.push(element("div", "factors"));
    const cells = [element("span", "", name), meter(1, ["", 0, value]), element("span", "", percent(value))];
    const row = element("div", `factor ${depth === 0 ? "root" : ""} ${isPoor(value) ? "poor" : ""}`, cells);
    cells[0].style.paddingLeft = `${0.9 * depth}em`;
    trees.at(-1).append(row);
  }
  return [trees, note(`Each is the product of those indented under it. Orange is below ${wholePercent(ACCEPTABLE)}, and deserves a look.`)];
}

function findingsSection({ findings }) {
  if (findings.length === 0) return paragraph("Nothing is irregular in the trace.");
  const meaning = ({ message, advice, positions }) => [
    `${message[0].toUpperCase()}${message.slice(1)}. `,
    prose(advice),
    positions.length > 0 && element("p", "note", `First at ${positions.join("; ")}`),
  ];
  return table(findings, [
    ["Severity", "nowrap", (row) => element("span", row.severity, row.severity)],
    ["Finding", "nowrap", (row) => element("code", "", row.code)],
    ["Count", "number", (row) => count(row.count)],
    ["What it means", "prose", meaning],
  ]);
}
