// Numbers with their units.

const TIME_UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];
const BYTE_UNITS = [[2 ** 40, "TiB"], [2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]];

const unitFor = (value, units) => units.find(([size]) => value >= size) ?? units.at(-1);

function scaled(value, units) {
  const [size, unit] = unitFor(value, units);
  const amount = value / size;
  return `${amount.toFixed(size === 1 || amount >= 100 ? 0 : amount >= 10 ? 1 : 2)} ${unit}`;
}

const duration = (ns) => scaled(ns, TIME_UNITS);
const bytes = (amount) => scaled(amount, BYTE_UNITS);
const count = (amount) => amount.toLocaleString("en-US");
const counted = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;
const percent = (part, whole = 1) => `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;

/** A time in the unit that suits `largest`, with enough digits to tell apart times that are `step` apart. */
function instant(ns, step, largest = ns) {
  const [size, unit] = unitFor(largest, TIME_UNITS);
  return `${(ns / size).toFixed(Math.max(0, Math.ceil(Math.log10(size / Math.max(step, 1)) - 1e-9)))} ${unit}`;
}

/** Round times from `from` to `to`, at most about `most` of them, each with its label. */
function timeTicks(from, to, most) {
  const rough = Math.max((to - from) / most, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(from / step);
  const times = Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => (first + index) * step);
  return times.map((time) => [time, instant(time, step, to)]);
}
