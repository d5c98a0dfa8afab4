// Starts the browser, with no access to a network.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import puppeteer from "puppeteer-core";

const CHROMIUM_ARGUMENTS = [
  // The sandbox does not start for root or in most containers, and the pages are our own.
  "--no-sandbox",
  "--disable-gpu",
  "--disable-background-networking",
  "--disable-component-update",
  "--host-resolver-rules=MAP * ~NOTFOUND",
];

const FIREFOX_PREFERENCES = {
  "network.dns.disabled": true,
  "network.proxy.type": 0,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "dom.w3c_touch_events.enabled": 1,
};

/** `name` is the browser's command, and `theme` is "light" or "dark". */
export function launch(name, theme) {
  const executablePath = process.env.PATH.split(delimiter).map((folder) => join(folder, name)).find(existsSync);
  assert(executablePath, `${name} is not on PATH`);
  // Both browsers number the themes so.
  const scheme = theme === "dark" ? 0 : 1;
  const common = { executablePath, timeout: 180_000 };
  if (name.startsWith("firefox")) {
    const extraPrefsFirefox = { ...FIREFOX_PREFERENCES, "layout.css.prefers-color-scheme.content-override": scheme };
    return puppeteer.launch({ ...common, browser: "firefox", extraPrefsFirefox });
  }
  return puppeteer.launch({ ...common, pipe: true, args: [...CHROMIUM_ARGUMENTS, `--blink-settings=preferredColorScheme=${scheme}`] });
}
