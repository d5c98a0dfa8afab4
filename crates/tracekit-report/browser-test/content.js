// What the page says about each kind of run.

import assert from "node:assert/strict";
import { test } from "node:test";
import { firstRow, ring, text, texts, withPage } from "./support.js";

test("the ring's page has the numbers worked out on paper", () =>
  withPage(ring(), async (page) => {
    assert.deepEqual(await texts(page, ".factor > :last-child"), ["47.9%", "88.5%", "54.2%", "100.0%", "54.2%"]);
    assert.deepEqual(await texts(page, "#timeline h3"), ["Measured: 240 µs", "On an ideal network: 130 µs"]);
    const spread = ["100 µs", "130 µs", "rank 3"];
    assert.deepEqual(await firstRow(page, "#regions"), ["compute", "40", "460 µs", "460 µs", "47.9%", "", ...spread]);
    assert.deepEqual(await firstRow(page, "#waits"), ["MPI_Sendrecvmain › MPI_Sendrecv", "late-sender", "10", "30.0 µs", "", "rank 3 (100.0%)"]);
    assert.deepEqual((await firstRow(page, "#critical-path")).slice(1, 5), ["130 µs", "54.2%", "115 µs", "15.0 µs"]);
    assert.match(await text(page, "#messages"), /40 messages, 40.0 KiB/);
    assert.deepEqual(await firstRow(page, "#messages"), ["rank 0 to rank 1", "10", "10.0 KiB", "25.0%"]);
  }));
