// Building blocks. Text only ever enters the page as text nodes, so names from a trace cannot become markup.

const byId = (id) => document.getElementById(id);

/** Children may be nested in arrays, and those that are null or false are left out. */
const present = (children) => children.flat(Infinity).filter((child) => child !== false && child != null);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...present(children));
  return node;
}

function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

/** Text in which backticks mark flags and commands. */
const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? element("code", "", part) : part));

const paragraph = (text) => element("p", "", prose(text));
const note = (text) => element("p", "note", prose(text));
const hint = (text) => element("p", "note only-on-screen", prose(text));
const figure = (title, ...children) => element("figure", "", title && element("h3", "", title), children);

/** Nothing, if there is no content. */
function section(id, title, content) {
  return content ? withAttributes(element("section", "", element("h2", "", title), content), { id }) : null;
}

/** Side by side, where there is room. */
const columns = (...children) => (present(children).length > 0 ? element("div", "columns", children) : null);

const callPath = (names) => names.length > 0 && element("span", "path", names.join(" › "));

function swatch(background, className = "") {
  const node = element("span", `swatch ${className}`);
  node.style.background = background;
  return node;
}

/** Each entry has a `name`, and a `colour` or the class of a `line`. */
function legend(entries) {
  const sample = ({ colour, line }) => (line ? swatch("none", `line ${line}`) : swatch(colour));
  return element("ul", "legend", entries.map((entry) => element("li", "", sample(entry), entry.name)));
}

/** Each part is [class, from, to] on a scale that ends at `whole`. */
function meter(whole, ...parts) {
  const piece = ([className, from, to]) => {
    const node = element("span", className);
    node.style.left = percent(Math.min(from, whole), whole);
    node.style.width = percent(clamp(to, from, whole) - from, whole);
    return node;
  };
  return element("span", "meter", parts.map(piece));
}

/** Each column is [heading, class, the content for a row], or false to leave it out. */
function table(rows, allColumns) {
  const shown = allColumns.filter(Boolean);
  const heading = ([text, className]) => element("th", className, text);
  const cell = (row, [text, className, content]) => withAttributes(element("td", className, content(row)), { "data-heading": text });
  const body = rows.map((row) => element("tr", "", shown.map((column) => cell(row, column))));
  return element("table", "", element("thead", "", element("tr", "", shown.map(heading))), element("tbody", "", body));
}

/** Says where to find the rest of a table that has only its first rows. */
function omitted({ rows, total }, noun, command) {
  return total > rows.length && note(`These are ${rows.length} of ${counted(total, noun)}; \`tracekit ${command} --json\` lists them all.`);
}

function button(text, description, onclick) {
  return Object.assign(withAttributes(element("button", "", text), { "aria-label": description }), { onclick });
}

/**
 * Gives a control the value that it had when the reader left this page, or else `initial`. A browser would restore it
 * too, but only after the script has drawn what it controls.
 */
function remembered(control, id, property, initial) {
  withAttributes(control, { id, autocomplete: "off" });
  control[property] = history.state?.[id] ?? initial;
  control.addEventListener("change", () => history.replaceState({ ...history.state, [id]: control[property] }, ""));
  return control;
}

function choice(id, options, initial = options[0]) {
  return remembered(element("select", "", options.map((option) => new Option(option))), id, "value", initial);
}

function checkbox(id, initial) {
  return remembered(withAttributes(element("input"), { type: "checkbox" }), id, "checked", initial);
}
