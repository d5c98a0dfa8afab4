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

const FACTOR_NOUNS = { global: "efficiency", parallel: "efficiency", host: "efficiency", device: "efficiency", computation: "scalability" };
const factorName = (name) => `${capitalised(name)} ${FACTOR_NOUNS[name] ?? ""}`.trim();
/** A host that waits for a busy GPU is no fault. */
const isUnjudged = (name) => name === "host" || name === "offload";

function efficiencySection({ factors, no_factors }) {
  if (no_factors) return paragraph(no_factors);
  const hasGpus = factors.some(({ name }) => name === "device");
  const trees = [];
  for (const { depth, name, value } of factors) {
    // Where GPUs do the work their tree leads.
    if (depth === 0) trees.unshift(element("div", "factors"));
    const verdict = isUnjudged(name) ? "unjudged" : isPoor(value) ? "poor" : "";
    const cells = [element("span", "", factorName(name)), meter(1, ["", 0, value]), element("span", "", percent(value))];
    cells[0].style.paddingLeft = `${0.9 * depth}em`;
    trees[0].append(element("div", `factor ${depth === 0 ? "root" : ""} ${verdict}`, cells));
  }
  const hosts = hasGpus ? " Pale bars are not judged, since a host may well wait for a busy GPU." : "";
  return [trees, note(`Each is explained by those indented under it. Orange is below ${wholePercent(ACCEPTABLE)}, and deserves a look.${hosts}`)];
}

function findingsSection({ findings }) {
  if (findings.length === 0) return paragraph("Nothing irregular was found.");
  const meaning = ({ message, advice, positions }) => [
    prose(`${capitalised(message)}. `),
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
