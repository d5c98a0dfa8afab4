// Numbers with their units.

const TIME_UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];
const BYTE_UNITS = [[2 ** 40, "TiB"], [2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]];
const LARGE_UNITS = [[1e15, "P"], [1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"], [1, ""]];

const unitFor = (value, units) => units.find(([size]) => Math.abs(value) >= size) ?? units.at(-1);

/** Three significant digits. */
function scaled(value, units) {
  const [size, unit] = unitFor(value, units);
  const amount = value / size;
  const decimals = size === 1 ? 0 : Math.max(0, 2 - Math.floor(Math.log10(Math.abs(amount))));
  return `${amount.toFixed(decimals)} ${unit}`.trim();
}

const duration = (ns) => scaled(ns, TIME_UNITS);
const bytes = (amount) => scaled(amount, BYTE_UNITS);
const large = (amount) => scaled(amount, LARGE_UNITS);
const gigahertz = (hertz) => `${(hertz / 1e9).toFixed(2)} GHz`;
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const count = (amount) => amount.toLocaleString("en-US");
const counted = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;
const share = (part, whole) => (whole > 0 ? part / whole : 0);
const percent = (part, whole = 1) => `${(100 * share(part, whole)).toFixed(1)}%`;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const greatest = (numbers) => numbers.reduce((most, number) => Math.max(most, number), 0);
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

/** A time in the unit that suits `largest`, with enough digits to tell apart times that are `step` apart. */
function instant(ns, step, largest = ns) {
  const [size, unit] = unitFor(largest, TIME_UNITS);
  const decimals = Math.ceil(Math.log10(size / Math.max(step, 1)) - 1e-9);
  return `${(ns / size).toFixed(Math.max(0, decimals))} ${unit}`;
}

/** The least of 1, 2, 5, 10, 20 and so on that is at least `rough`. */
function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
}
