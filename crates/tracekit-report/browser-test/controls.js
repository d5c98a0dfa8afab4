// The mouse, the keyboard, fingers, and the browser's history.

import assert from "node:assert/strict";
import { test } from "node:test";
import { KINDS, PAGES, drawn, picture, placeIn, pointAt, press, report, resize, ring, text, texts, traceOfCalls, visit, withPage } from "./support.js";

const WHOLE_RING = "Showing 0 µs to 240 µs (240 µs).";
const tooltip = (page) => text(page, "#tooltip");

test("the mouse zooms and pans both timelines, and hovering names the call", () =>
  withPage(ring(), async (page) => {
    const pictures = async () => [await picture(page, "#measured"), await picture(page, "#ideal")];
    const whole = await pictures();
    await pointAt(page, "#measured", 20 / 240, 0.1);
    assert.match(await tooltip(page), /^MPI_Allreduce \(Collective\)\nrank 0.*\n9.50 µs from 14.50 µs$/);

    await page.click("#zoom-in");
    assert.equal(await text(page, "#view"), "Showing 60 µs to 180 µs (120 µs).");
    (await pictures()).forEach((zoomed, panel) => assert.notEqual(zoomed, whole[panel]));

    await pointAt(page, "#measured", 0.25, 0.1);
    await page.mouse.down();
    await pointAt(page, "#measured", 0.5, 0.1);
    await page.mouse.up();
    assert.equal(await text(page, "#view"), "Showing 30 µs to 150 µs (120 µs).");

    await page.keyboard.down("Control");
    await page.mouse.wheel({ deltaY: -100 });
    await page.waitForFunction(() => document.getElementById("view").textContent.includes("(84.9 µs)"));
    await page.keyboard.up("Control");

    await page.click("#zoom-reset");
    assert.deepEqual(await pictures(), whole);
  }));

test("the keyboard reads calls, zooms on them and pans", () =>
  withPage(ring(), async (page) => {
    await page.focus("#zoom-reset");
    await press(page, "Tab", "ArrowRight");
    assert.match(await tooltip(page), /^main /);
    await press(page, "ArrowRight");
    assert.match(await tooltip(page), /^compute \(Computing\)\nrank 0.*\n10.0 µs from 1 ns$/);
    await press(page, "ArrowDown");
    assert.match(await tooltip(page), /^compute \(Computing\)\nrank 1.*\n11.0 µs from 1 ns$/);
    await press(page, "ArrowRight");
    assert.match(await tooltip(page), /^MPI_Sendrecv .*\nrank 1.*\n3.50 µs from 11.00 µs$/);

    // The call's middle, at 12.75 µs, keeps its place.
    await press(page, "=", "=");
    assert.equal(await text(page, "#view"), "Showing 9.6 µs to 69.6 µs (60.0 µs).");
    assert.match(await tooltip(page), /^MPI_Sendrecv /);
    await page.keyboard.down("Shift");
    await press(page, "ArrowRight");
    await page.keyboard.up("Shift");
    assert.equal(await text(page, "#view"), "Showing 24.6 µs to 84.6 µs (60.0 µs).");
    await press(page, "0", "Escape");
    assert.deepEqual([await text(page, "#view"), await tooltip(page)], [WHOLE_RING, ""]);
  }));

test("the keyboard reads the values of every chart", async () => {
  await withPage(ring(), async (page) => {
    await page.focus("#messages .area");
    await press(page, "Home", "ArrowRight");
    assert.equal(await tooltip(page), "rank 0 to rank 1\n10 messages, 10.0 KiB");
    await page.focus("#ranks .area");
    await press(page, "End");
    assert.match(await tooltip(page), /^rank 3\nWaited 0 ns/);
  });
  for (const [kind, file] of Object.entries(PAGES)) {
    await withPage(file(), async (page) => {
      for (const area of await page.$$(".area")) {
        await area.focus();
        await press(page, "ArrowRight");
        assert.match(await tooltip(page), /\d/, kind);
      }
    });
  }
});

test("on a touch screen, a tap reads a call and a pinch zooms", () => {
  const check = async (page) => {
    await page.touchscreen.tap(...(await placeIn(page, "#measured", 20 / 240, 0.1)));
    await page.waitForFunction(() => document.getElementById("tooltip").textContent.startsWith("MPI_Allreduce"));

    const at = (x) => placeIn(page, "#measured", x, 0.5);
    const fingers = [await page.touchscreen.touchStart(...(await at(0.4))), await page.touchscreen.touchStart(...(await at(0.6)))];
    for (const spread of [0.2, 0.3, 0.4]) {
      await fingers[0].move(...(await at(0.5 - spread)));
      await fingers[1].move(...(await at(0.5 + spread)));
    }
    await drawn(page);
    for (const finger of fingers) await finger.end();
    const [, width] = (await text(page, "#view")).match(/\(([\d.]+) µs\)/);
    assert(Math.abs(width - 240 / 4) < 2, `${width} µs are in view`);
  };
  return withPage(ring(), check, { width: 414, hasTouch: true });
});

test("a call with callees shows its own duration, not a fragment's", () =>
  withPage(report(traceOfCalls("nested", ["outer", "inner"], [[0, 1], [100, 2], [700, 0], [900, 0]])), async (page) => {
    for (const x of [0.05, 0.9]) {
      await pointAt(page, "#measured", x, 0.5);
      assert.match(await tooltip(page), /^outer .*\n.*\n900 ns from 0 ns\n300 ns of it outside its callees$/);
    }
    await pointAt(page, "#measured", 0.5, 0.5);
    assert.match(await tooltip(page), /^inner .*\n.*\n600 ns from 100 ns$/);
  }));

/** Puppeteer's own `reload` never returns in Firefox, for a page that came back from the history. */
async function reload(page) {
  await page.evaluate(() => {
    document.title = "";
    setTimeout(() => location.reload());
  });
  await page.waitForFunction(() => document.title !== "");
}

test("the colouring and its control agree after leaving the page and going back", () =>
  withPage(ring(), async (page) => {
    const byActivity = await picture(page);
    await page.select("#colouring", "region");
    const byRegion = await picture(page);
    assert.notEqual(byRegion, byActivity);

    await visit(page, KINDS.GPU());
    await page.evaluate(() => history.back());
    await page.waitForFunction(() => document.title.includes("made-ring"));
    for (const reloads of [false, true]) {
      if (reloads) await reload(page);
      await drawn(page);
      assert.equal(await page.$eval("#colouring", (control) => control.value), "region");
      assert((await picture(page)) === byRegion, "the timeline is coloured by region");
      assert((await texts(page, "#legend li")).includes("compute"));
    }
  }));

test("the labels of the time axis stay apart down to 10 ns", () =>
  withPage(KINDS.MPI(), async (page) => {
    const zoomAtTheEnd = (area) => {
      const clientX = area.getBoundingClientRect().right - 1;
      area.dispatchEvent(new MouseEvent("dblclick", { clientX }));
      return [...area.parentNode.querySelectorAll(".x-axis > span")].map((label) => label.getBoundingClientRect().toJSON());
    };
    for (const width of [1280, 390]) {
      await resize(page, width);
      await page.click("#zoom-reset");
      while (!(await text(page, "#view")).includes("(10 ns)")) {
        const labels = await page.$eval("#measured .area", zoomAtTheEnd);
        const view = await text(page, "#view");
        assert(labels.length > 0 && labels.at(-1).right <= width, view);
        labels.slice(1).forEach((label, before) => assert(label.left > labels[before].right, view));
      }
    }
  }));
