// Legends and sentences.

import assert from "node:assert/strict";
import { existsSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { KINDS, firstRow, report, ring, scratch, sections, testdata, text, texts, traceOfCalls, visibleText, visit, withPage } from "./support.js";

const legendOf = (page) =>
  page.$$eval("#legend li", (entries) => entries.map((entry) => ({ name: entry.textContent, colour: getComputedStyle(entry.firstChild).backgroundColor })));

test("the legend explains every mark, and no two look alike", async () => {
  for (const [kind, file] of Object.entries(KINDS)) {
    await withPage(file(), async (page) => {
      for (const colouring of ["activity", "region"]) {
        await page.select("#colouring", colouring);
        const colours = await page.$$eval("#legend .swatch:not(.line)", (swatches) => swatches.map((node) => node.style.background));
        assert.equal(new Set(colours).size, colours.length, kind);
        assert((await texts(page, "#legend li")).includes("Not recorded"), kind);
      }
      await page.click("#show-path");
      assert((await texts(page, "#legend li")).includes("Critical path"), kind);
      assert.notEqual(await page.$eval("#measured path.critical-path", (path) => path.getAttribute("d")), "", kind);
    });
  }
});

test("a running thread has the colour of computation under both colourings", () =>
  withPage(KINDS.MPI(), async (page) => {
    const computing = (await legendOf(page)).find(({ name }) => name === "Computing");
    await page.select("#colouring", "region");
    const entries = await legendOf(page);
    assert.deepEqual(entries.filter(({ name }) => /Running|Computing/.test(name)), [computing]);
  }));

test("long names that differ only at the end stay distinct", () => {
  const prefix = "void at::native::vectorized_elementwise_kernel<4, at::native::anonymous::detail::Functor<";
  const trace = traceOfCalls("long", [`${prefix}float>>(int)`, `${prefix}double>>(int)`], [[0, 1], [400, 0], [400, 2], [900, 0]]);
  return withPage(report(trace), async (page) => {
    const [first, second] = await texts(page, "#legend li");
    assert.deepEqual([first, second].map((name) => name.split("…")[1]).sort(), ["double>>(int)", "float>>(int)"]);
  });
});

test("a region's name stays text", () => {
  const name = "</script><img src=x onerror=alert(1)><!--";
  return withPage(report(traceOfCalls("markup", [name], [[0, 1], [900, 0]])), async (page) => {
    assert.equal((await firstRow(page, "#regions"))[0], name);
    assert.equal(await text(page, "#legend li"), name);
    assert.equal(await page.$("img"), null);
  });
});

test("an empty window says so, and shows no efficiencies", () =>
  withPage(report(testdata("otf2/made-ring"), "--start", "5s"), async (page) => {
    assert.match(await text(page, ".headline"), /^Nothing is recorded here/);
    assert.doesNotMatch(await visibleText(page), /%/);
    assert.deepEqual(await sections(page), ["conclusions", "efficiency", "findings"]);
  }));

test("a deadlock is told in a whole sentence", () => {
  // Each of two ranks receives before it sends.
  const calls = (task) => [[0, 2], [10, 0], [20, 1], [30, 0]].map(([time, call]) => `2:${task}:1:${task}:1:${time}:50000001:${call}`);
  const message = (from, to) => `3:${from}:1:${from}:1:20:20:${to}:1:${to}:1:0:10:8:0`;
  const lines = ["#Paraver (01/01/2026 at 00:00):30_ns:1(2):1:2(1:1,1:1)", ...calls(1), ...calls(2), message(1, 2), message(2, 1)];
  const trace = join(scratch, "deadlock.prv");
  writeFileSync(trace, `${lines.join("\n")}\n`);
  return withPage(report(trace), async (page) => {
    assert.match(await text(page, ".headline"), /^This run cannot be replayed/);
    assert.match(await text(page, "#efficiency p"), /^The efficiencies need .*, but the replay deadlocks: rank 0.* waits for rank 1.*\.$/);
  });
});

/** `made-every-record` has random fields, and only its copy is defined. */
function tracesOf(format) {
  const folders = readdirSync(testdata(format)).filter((name) => name !== "made-every-record");
  return folders.map((name) => {
    // A folder with several traces says which one is meant.
    const expected = testdata(`${format}/${name}/expected.json`);
    const { trace = "" } = existsSync(expected) ? JSON.parse(readFileSync(expected, "utf8")) : {};
    return testdata(`${format}/${name}/${trace}`);
  });
}

for (const format of ["otf2", "paraver", "tau", "stf", "chrome", "nsys"]) {
  test(`no ${format} trace gives a missing number, a raw backtick, an empty comparison or a path`, () =>
    // One tab serves them all, since opening it takes longer than a page does.
    withPage(ring(), async (page) => {
      for (const trace of tracesOf(format)) {
        const file = report(trace);
        assert(!readFileSync(file, "utf8").includes(testdata(format)), trace);
        await visit(page, file);
        assert.doesNotMatch(await visibleText(page), /\b(NaN|undefined|null|Infinity)\b(?!-)|`|\b([\d.]+ \S+) instead of \2/, trace);
      }
    }));
}
