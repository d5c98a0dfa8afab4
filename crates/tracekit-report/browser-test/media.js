// Narrow screens, paper, the dark, and assistive technology.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import axe from "axe-core";
import { KINDS, PAGES, report, resize, scratch, testdata, texts, withPage } from "./support.js";

/** In the page: the visible elements that leave their section, or whose text does not fit in them. */
function cutElements() {
  const isCut = (node) => {
    const box = node.getBoundingClientRect();
    const frame = (node.closest("section") ?? document.documentElement).getBoundingClientRect();
    const holdsText = node.children.length === 0 && node.textContent !== "" && !node.closest("select") && node.clientWidth > 0;
    return box.width > 0 && (box.left < frame.left || box.right > frame.right || (holdsText && node.scrollWidth > node.clientWidth + 1));
  };
  const nodes = [...document.querySelectorAll("header *, section *")].filter((node) => !node.closest("svg"));
  return nodes.filter(isCut).map((node) => `${node.closest("section")?.id} ${node.localName}: ${node.textContent.slice(0, 40)}`);
}

const pages = { ...PAGES, "256 ranks": () => report(testdata("small/grid-16x16")) };

for (const [kind, file] of Object.entries(pages)) {
  test(`nothing is cut at any width (${kind})`, () =>
    withPage(file(), async (page) => {
      for (const width of [390, 414, 870, 960, 1280]) {
        await resize(page, width);
        assert.deepEqual(await page.evaluate(cutElements), [], `at ${width} px`);
        assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `it scrolls sideways at ${width} px`);
      }
    }));
}

const withoutSpaces = (text) => text.replace(/\s/g, "");

for (const [kind, file] of Object.entries(PAGES)) {
  test(`A4 has every column and no controls, and headings stay with their content (${kind})`, () =>
    withPage(file(), async (page) => {
      const path = join(scratch, "printed.pdf");
      await page.pdf({ path, format: "A4" });
      const printed = execFileSync("pdftotext", ["-layout", path, "-"], { encoding: "utf8" });
      assert.doesNotMatch(printed, /Whole run|Colour by|Show the critical|Show in the timeline|Drag to pan/);

      const figures = await page.$$eval("tr:not([hidden]) td.number, .factor > :last-child", (cells) => cells.map((cell) => cell.textContent));
      assert.deepEqual(figures.filter((figure) => !withoutSpaces(printed).includes(withoutSpaces(figure))), []);

      const headings = await texts(page, "h2, h3, .legend");
      const lastLines = printed.split("\f").map((sheet) => withoutSpaces(sheet.trim().split("\n").at(-1)));
      assert.deepEqual(headings.filter((heading) => lastLines.includes(withoutSpaces(heading))), []);
    }));
}

/** From 0 to 255. */
const brightness = (page, property) =>
  page.$eval("section", (node, property) => Number(getComputedStyle(node)[property].match(/\d+/g)[1]), property);

test("the page follows the preferred theme", async () => {
  for (const [theme, light, dark] of [["light", "backgroundColor", "color"], ["dark", "color", "backgroundColor"]]) {
    const check = async (page) => assert((await brightness(page, light)) > 200 && (await brightness(page, dark)) < 60, theme);
    await withPage(KINDS.MPI(), check, { theme });
  }
});

for (const [kind, file] of Object.entries(PAGES)) {
  for (const options of [{ theme: "light", width: 1280 }, { theme: "dark", width: 390 }]) {
    test(`axe finds no violation (${kind}, ${options.theme}, ${options.width} px)`, () => {
      const check = async (page) => {
        await page.evaluate(`${axe.source}; null`);
        const violations = await page.evaluate(async () => {
          const { violations } = await axe.run({ resultTypes: ["violations"] });
          return violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
        });
        assert.deepEqual(violations, []);
      };
      return withPage(file(), check, options);
    });
  }
}
