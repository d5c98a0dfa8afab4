// Writes reports, opens them, and reads and points at what they show.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { launch } from "./browser.js";

const [command, browserName = "chromium"] = process.argv.slice(2);
assert(command, "usage: node report.test.js PATH/TO/tracekit [chromium | firefox-esr]");

export const scratch = mkdtempSync(join(tmpdir(), "tracekit-report-"));
export const testdata = (name) => fileURLToPath(new URL(`../../../testdata/${name}`, import.meta.url));
export const tracekit = (...words) => execFileSync(resolve(command), words, { stdio: "pipe", encoding: "utf8" });

/** By theme. */
const browsers = {};
/** By arguments. */
const reports = new Map();

after(async () => {
  for (const browser of Object.values(browsers)) await browser.close();
  rmSync(scratch, { recursive: true });
});

/** The page that `tracekit report` writes for these traces and flags. */
export function report(...words) {
  const key = words.join(" ");
  if (!reports.has(key)) {
    const output = join(scratch, `${reports.size}.html`);
    tracekit("report", ...words, "-o", output, "--quiet");
    reports.set(key, output);
  }
  return reports.get(key);
}

/** A Paraver trace of one thread. Each event is a time, and one of the `functions` counted from 1, or 0 for a return. */
export function traceOfCalls(name, functions, events) {
  const [end] = events.at(-1);
  const lines = events.map(([time, value]) => `2:1:1:1:1:${time}:60000019:${value}\n`);
  const header = `#Paraver (01/01/2026 at 00:00):${end}_ns:1(1):1:1(1:1)`;
  const values = functions.map((text, index) => `${index + 1} ${text}\n`);
  writeFileSync(join(scratch, `${name}.pcf`), `EVENT_TYPE\n0 60000019 User function\nVALUES\n0 End\n${values.join("")}`);
  writeFileSync(join(scratch, `${name}.prv`), `${header}\n1:1:1:1:1:0:${end}:1\n${lines.join("")}`);
  return join(scratch, `${name}.prv`);
}

/** A Paraver trace whose ranks each compute for `ns`. */
function traceOfRanks(ranks, ns) {
  const tasks = Array.from({ length: ranks }, (_, rank) => rank + 1);
  const header = `#Paraver (01/01/2026 at 00:00):${ns}_ns:1(${ranks}):1:${ranks}(${tasks.map(() => "1:1")})\n`;
  const path = join(scratch, `ranks-${ranks}.prv`);
  writeFileSync(path, header + tasks.map((task) => `1:${task}:1:${task}:1:0:${ns}:1\n`).join(""));
  return path;
}

export const drawn = (page) => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));

export async function visit(page, file) {
  await page.goto(pathToFileURL(file).href);
  await drawn(page);
}

export async function resize(page, width) {
  await page.setViewport({ ...page.viewport(), width });
  await drawn(page);
}

/** Runs `check` on a report, which must log no error and fetch nothing. */
export async function withPage(file, check, { theme = "light", width = 1280, hasTouch = false } = {}) {
  browsers[theme] ??= await launch(browserName, theme);
  const page = await browsers[theme].newPage();
  const problems = [];
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("request", (request) => /^(data|about):|\.html$/.test(request.url()) || problems.push(request.url()));
  try {
    await page.setViewport({ width, height: 1000, hasTouch });
    await visit(page, file);
    await check(page);
  } finally {
    await page.close();
  }
  assert.deepEqual(problems, []);
}

export const text = (page, selector) => page.$eval(selector, (node) => node.textContent);
export const texts = (page, selector) => page.$$eval(selector, (nodes) => nodes.map((node) => node.textContent));
export const visibleText = (page) => page.$eval("body", (body) => body.innerText);
export const sections = (page) => page.$$eval("section", (nodes) => nodes.map((node) => node.id));
export const firstRow = (page, selector) => page.$eval(`${selector} tbody tr`, (row) => [...row.cells].map((cell) => cell.textContent));
export const picture = (page, panel = "#measured") => page.$eval(`${panel} canvas`, (canvas) => canvas.toDataURL());

/** Scrolls a plot into view, and gives the window's coordinates of a place in it, in fractions from its top left. */
export function placeIn(page, plot, x, y) {
  const locate = (area, x, y) => {
    area.scrollIntoView({ block: "center" });
    const { left, top, width, height } = area.getBoundingClientRect();
    return [Math.round(left + x * width), Math.round(top + y * height)];
  };
  return page.$eval(`${plot} .area`, locate, x, y);
}

export async function pointAt(page, plot, x, y) {
  await page.mouse.move(...(await placeIn(page, plot, x, y)));
}

export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** Four ranks compute for 100, 110, 120 and 130 µs of 240, in ten iterations. The ideal run takes 130 µs. */
export const ring = () => report(testdata("otf2/made-ring"));

/** A report of each kind of run. Between them they have every section. */
export const KINDS = {
  MPI: () => report(testdata("paraver/extrae-halo")),
  OpenMP: () => report(testdata("otf2/scorep-omp-imbalance"), "--exclude-startup"),
  GPU: () => report(testdata("chrome/made-gpu")),
  files: () => report(testdata("otf2/scorep-io")),
  counters: () => report(testdata("tau/tau-metrics")),
};

/** Eight runs, more than one table holds. Each doubling of the ranks leaves 60% of the time. */
export function study() {
  const doublings = [2, 0, 1, 3, 4, 5, 6, 7];
  return report(...doublings.map((times) => traceOfRanks(2 ** times, Math.round(1e9 * 0.6 ** times))));
}

export const PAGES = { ...KINDS, scaling: study };
