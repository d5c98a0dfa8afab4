// Opens reports in a headless browser. Run `npm ci` once, then
//
//   node report.test.js PATH/TO/tracekit [chromium | firefox-esr]
//
// The browser and Poppler's `pdftotext` must be on PATH. `node --test-name-pattern=WORD report.test.js …` runs some tests.

import "./content.js";
import "./controls.js";
import "./media.js";
import "./wording.js";
