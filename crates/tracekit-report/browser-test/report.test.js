// Opens reports in headless Chromium. Run `npm ci` once, then `node report.test.js PATH/TO/tracekit`.
// The browser is $CHROMIUM, or `chromium` on PATH.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

assert(process.argv[2], "usage: node report.test.js PATH/TO/tracekit");
const tracekit = resolve(process.argv[2]);
const testdata = fileURLToPath(new URL("../../../testdata", import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), "tracekit-report-"));
const executablePath =
  process.env.CHROMIUM ?? process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium")).find(existsSync);
assert(executablePath, "chromium is not on PATH");
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });

after(async () => {
  await browser.close();
  rmSync(scratch, { recursive: true });
});

const drawn = (page) => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));

/** Runs `check` on the trace's report, which must log nothing and fetch nothing. */
async function withReport(trace, check) {
  const output = join(scratch, "report.html");
  execFileSync(tracekit, ["report", trace, "-o", output, "--force", "--quiet"], { stdio: "pipe" });
  const page = await browser.newPage({ viewport: { width: 1280, height: 1000 } });
  const problems = [];
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("request", (request) => request.isNavigationRequest() || problems.push(request.url()));
  await page.goto(pathToFileURL(output).href);
  await drawn(page);
  await check(page);
  await page.close();
  assert.deepEqual(problems, []);
}

const ring = join(testdata, "otf2/made-ring");
const cells = (page, section) => page.locator(`${section} tbody tr`).first().locator("td").allTextContents();
const picture = (page, id) => page.locator(id).evaluate((canvas) => canvas.toDataURL());

/** Moves the pointer to a fraction of the width of the timeline's plot, on its first row. */
async function pointAt(page, fraction) {
  const [box, gutter] = [await page.locator("#measured").boundingBox(), 96];
  await page.mouse.move(box.x + gutter + fraction * (box.width - gutter), box.y + 12);
}

test("the ring's page has the numbers worked out on paper", () =>
  withReport(ring, async (page) => {
    // Ranks compute for 100, 110, 120 and 130 µs of 240, and the ideal run takes 130.
    const factors = await page.locator(".factor > :last-child").allTextContents();
    assert.deepEqual(factors, ["47.9%", "88.5%", "54.2%", "100.0%", "54.2%"]);
    assert.equal(await page.textContent("#measured-title"), "Measured: 240 µs");
    assert.equal(await page.textContent("#ideal-title"), "On an ideal network: 130 µs");
    const spread = ["100 µs", "115 µs", "130 µs", "rank 3"];
    assert.deepEqual(await cells(page, "#regions"), ["compute", "40", "460 µs", "460 µs", "47.9%", "", ...spread]);
    assert.deepEqual(await cells(page, "#waits"), ["late-sender", "MPI_Sendrecv", "main", "10", "30.0 µs", "", "rank 3 (100.0%)"]);
    assert.deepEqual((await cells(page, "#critical-path")).slice(0, 5), ["compute", "130 µs", "54.2%", "115 µs", "15.0 µs"]);
    assert.match(await page.textContent("#messages"), /40 messages, 40.0 KiB/);
  }));

test("zooming and panning move both timelines, and hovering names the call", () =>
  withReport(ring, async (page) => {
    const pictures = () => Promise.all(["#measured", "#ideal"].map((id) => picture(page, id)));
    const whole = await pictures();
    await pointAt(page, 20 / 240);
    assert.match(await page.textContent("#tooltip"), /^MPI_Allreduce\nrank 0.*\n9.50 µs from 14.50 µs$/);

    await page.click("#zoom-in");
    assert.equal(await page.textContent("#view"), "Showing 60 µs to 180 µs (120 µs).");
    (await pictures()).forEach((zoomed, panel) => assert.notEqual(zoomed, whole[panel]));

    await pointAt(page, 0.25);
    await page.mouse.down();
    await pointAt(page, 0.5);
    await page.mouse.up();
    assert.equal(await page.textContent("#view"), "Showing 30 µs to 150 µs (120 µs).");

    await page.keyboard.down("Control");
    await page.mouse.wheel(0, -100);
    await page.waitForFunction(() => document.getElementById("view").textContent.includes("(84.9 µs)"));
    await page.keyboard.up("Control");

    await page.click("#zoom-reset");
    assert.deepEqual(await pictures(), whole);
    await page.check("#show-path");
    assert.notEqual(await picture(page, "#measured"), whole[0]);
  }));

test("a region's name stays text", () => {
  const name = "</script><img src=x onerror=alert(1)><!--";
  const records = ["1:1:1:1:1:0:900:1", "2:1:1:1:1:0:60000019:1", "2:1:1:1:1:900:60000019:0"];
  writeFileSync(join(scratch, "named.prv"), `#Paraver (01/01/2026 at 00:00):900_ns:1(1):1:1(1:1)\n${records.join("\n")}\n`);
  writeFileSync(join(scratch, "named.pcf"), `EVENT_TYPE\n0 60000019 User function\nVALUES\n0 End\n1 ${name}\n`);
  return withReport(join(scratch, "named.prv"), async (page) => {
    assert.equal((await cells(page, "#regions"))[0], name);
    assert.equal(await page.textContent("#legend"), name);
    assert.equal(await page.locator("img").count(), 0);
    assert(await page.locator("#ideal").isHidden(), "there is no MPI to replay");
  });
});

for (const format of ["otf2", "paraver", "tau"]) {
  test(`no ${format} trace gives an error or a missing number`, async () => {
    for (const name of readdirSync(join(testdata, format))) {
      const expected = JSON.parse(readFileSync(join(testdata, format, name, "expected.json"), "utf8"));
      // `made-every-record` has random fields, and only its copy is defined.
      if (!expected.regions) continue;
      await withReport(join(testdata, format, name, expected.trace), async (page) => {
        assert.doesNotMatch(await page.innerText("body"), /\b(NaN|undefined|null|Infinity)\b(?!-)/, name);
        assert.notEqual(await page.innerText("#findings"), "", name);
      });
    }
  });
}
