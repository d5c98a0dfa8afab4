// What the page says about each kind of run.

import assert from "node:assert/strict";
import { test } from "node:test";
import { KINDS, firstRow, press, report, ring, sections, study, testdata, text, texts, tracekit, visibleText, withPage } from "./support.js";

test("the ring's page has the numbers worked out on paper", () =>
  withPage(ring(), async (page) => {
    assert.deepEqual(await texts(page, ".factor > :last-child"), ["47.9%", "88.5%", "54.2%", "100.0%", "54.2%"]);
    assert.deepEqual(await texts(page, "#timeline h3"), ["Measured: 240 µs", "On an ideal network: 130 µs"]);
    const spread = ["100 µs", "130 µs", "rank 3"];
    assert.deepEqual(await firstRow(page, "#regions"), ["compute", "40", "460 µs", "460 µs", "47.9%", "", ...spread]);
    assert.deepEqual((await firstRow(page, "#waits")).slice(1), ["late-sender", "10", "30.0 µs", "", "rank 3 (100.0%)"]);
    assert.deepEqual((await firstRow(page, "#critical-path")).slice(1, 5), ["130 µs", "54.2%", "115 µs", "15.0 µs"]);
    assert.match(await text(page, "#messages"), /40 messages, 40.0 KiB/);
    assert.deepEqual(await firstRow(page, "#messages"), ["rank 0 to rank 1", "10", "10.0 KiB", "25.0%"]);
  }));

const replay = (...words) => JSON.parse(tracekit("replay", ...words, "--json"));

test("the headline names the root cause, its path, its rank and the replay's gain, above the replay's verdict", () => {
  const run = [testdata("otf2/scorep-delay-chain"), "--exclude-startup"];
  const { ideal_ns, verdict } = replay(...run);
  const gainMs = Math.round((ideal_ns - replay(...run, "--balance", "refine").simulated_ns) / 1e6);
  return withPage(report(...run), async (page) => {
    assert.match(await text(page, ".headline"), new RegExp(`^Others wait for rank 0, .* main › step › refine.* a gain of ${gainMs} ms`));
    assert.equal((await texts(page, "#conclusions strong"))[1], verdict);
    assert.match((await firstRow(page, "#causes"))[0], /^refine /);
  });
});

test("the advice to exclude start-up can be followed", async () => {
  const trace = testdata("otf2/scorep-delay-chain");
  let flag;
  await withPage(report(trace), async (page) => (flag = await text(page, ".headline code")));
  await withPage(report(trace, flag), async (page) => assert.doesNotMatch(await text(page, "#conclusions"), /Start-up|MPI_Init/));
});

test("a GPU run is judged by its devices, whose kernels are apart from the host's calls", () =>
  withPage(report(testdata("small/cuda-scorep")), async (page) => {
    // Each of two ranks has a kernel of 76 ms in 100 ms.
    assert.match(await text(page, ".headline"), /GPUs/);
    assert.deepEqual((await texts(page, ".factor:first-child > span")).slice(0, 3), ["Device efficiency", "", "76.0%"]);
    assert.deepEqual((await firstRow(page, "#devices")).slice(1, 3), ["1", "76.0%"]);
    const [kernel, calls, time] = await firstRow(page, "#devices figure + figure");
    assert.deepEqual([calls, time], ["2", "152 ms"]);
    assert(!(await texts(page, "#regions td.name")).includes(kernel));
  }));

test("a PyTorch run shows the overlap of its collectives, and its launches", () =>
  withPage(KINDS.GPU(), async (page) => {
    assert((await texts(page, "#devices th")).includes("Overlapped"));
    assert.match(await page.$eval("#measured path.launches", (path) => path.getAttribute("d")), /^M/);
  }));

test("a run of threads shows its serial part, its threads and its parallel regions", async () => {
  await withPage(KINDS.OpenMP(), async (page) => {
    assert.match(await text(page, "#conclusions"), /outside parallel regions for .* in serial_part/);
    assert.equal((await texts(page, "#threads .y-axis span")).length, 6);
    assert.match((await firstRow(page, "#threads"))[0], /^!\$omp parallel/);
  });
  await withPage(report(testdata("small/lock-queue")), async (page) => {
    assert.match(await text(page, ".headline"), /^Threads wait for each other.* in work side by side could gain/);
    assert.doesNotMatch(await visibleText(page), /MPI|ideal network/);
    assert.deepEqual((await sections(page)).filter((id) => ["threads", "messages", "ranks"].includes(id)), ["threads"]);
  });
});

test("the call tree folds", () =>
  withPage(ring(), async (page) => {
    const shown = async () => (await texts(page, "#call-tree tbody tr:not([hidden])")).length;
    assert.equal(await shown(), 4);
    await page.click("#call-tree button");
    assert.equal(await shown(), 1);
    await press(page, "Enter");
    assert.equal(await shown(), 4);
  }));

test("an iteration is brought into the timeline from the list and from the chart", () =>
  withPage(ring(), async (page) => {
    await page.select("#iteration", (await texts(page, "#iteration option"))[3]);
    await page.click("#show-iteration");
    assert.equal(await text(page, "#view"), "Showing 72.0 µs to 96.0 µs (24.0 µs).");
    await page.focus("#iterations .area");
    await press(page, "Home", "ArrowRight", "Enter");
    assert.equal(await text(page, "#view"), "Showing 24.0 µs to 48.0 µs (24.0 µs).");
  }));

test("messages are drawn once few enough are in view", () => {
  const check = async (page) => {
    assert.match(await text(page, "#timeline"), /messages in view are drawn at a closer zoom/);
    assert.equal(await page.$("#measured path.messages"), null);
    await page.focus("#iterations .area");
    await press(page, "End", "Enter");
    assert.match(await page.$eval("#measured path.messages", (path) => path.getAttribute("d")), /^M/);
  };
  return withPage(KINDS.MPI(), check, { width: 390 });
});

test("counters and files have a section where the trace has them", async () => {
  for (const kind of ["counters", "files"]) {
    await withPage(KINDS[kind](), async (page) => {
      assert.deepEqual((await sections(page)).filter((id) => id === "counters" || id === "files"), [kind]);
      assert.match((await firstRow(page, `#${kind}`)).at(-1), /^\d/);
    });
  }
});

test("a run that its files limit names the slowest", () =>
  withPage(report(testdata("otf2/scorep-io"), "--exclude-startup"), async (page) => {
    const [slowest] = await firstRow(page, "#files");
    assert.match(await text(page, ".headline"), /^I\/O limits/);
    assert((await text(page, "#conclusions")).includes(`is on ${slowest}.`));
  }));

test("several traces give a scaling study, with the table and the plots", () =>
  withPage(study(), async (page) => {
    // Each doubling divides the global efficiency by 2 × 0.6.
    const global = ["100.0%", "83.3%", "69.4%", "57.9%", "48.2%", "40.2%"];
    assert.deepEqual(await firstRow(page, "#scaling-table"), ["Global efficiency", ...global]);
    assert.deepEqual(await firstRow(page, "#scaling-table figure + figure"), ["Global efficiency", "33.5%", "27.9%"]);
    await page.focus("#scaling-plots .area");
    await press(page, "Home", "ArrowRight", "ArrowRight");
    assert.match(await text(page, "#tooltip"), /ranks-4.prv, 4 threads\nMeasured: 2.78\nIdeal: 4$/);
  }));
