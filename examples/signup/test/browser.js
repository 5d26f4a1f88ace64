// Opens the page in Chromium, and gives tests short ways to type in it and read it.

import assert from 'node:assert/strict';
import { after, before } from 'node:test';
import { launchBrowser, serve } from './support.js';

/** Runs in the page. Notes checks and statuses as they happen, so that "none" needs no waiting. */
function record() {
  const realFetch = window.fetch;
  window.checks = [];
  window.fetch = (address, init) => {
    if (address.pathname === '/api/check') window.checks.push(address.searchParams.get('name'));
    return realFetch(address, init);
  };
  window.statuses = new Set();
  const observer = new MutationObserver(() => window.statuses.add(document.forms[0].dataset.status));
  observer.observe(document, { subtree: true, attributeFilter: ['data-status'] });
}

/** Starts a browser for the enclosing suite. Returns a function that serves the page and opens it in a new tab. */
export function usePages(url) {
  let browser;
  let context;
  before(async () => {
    browser = await launchBrowser();
    context = await browser.newContext({ hasTouch: true });
    context.setDefaultTimeout(20_000);
    await context.addInitScript(record);
    // The clock is stopped, so that a pause lasts exactly as long as the test says.
    await context.clock.install({ time: 0 });
    await context.clock.pauseAt(3_600_000);
  });
  after(() => browser.close());

  /** "rules" answers the request for them in the server's place. */
  return async (t, { viewport, rules, hasRules = !rules, databaseUrl = url, ...serverOptions } = {}) => {
    const api = await serve(t, databaseUrl, serverOptions);
    const page = await context.newPage();
    const errors = [];
    page.on('pageerror', (error) => errors.push(error));
    t.after(async () => {
      await page.close();
      assert.deepEqual(errors, []);
    });

    if (viewport) await page.setViewportSize(viewport);
    if (rules) await page.route('**/api/rules', rules);
    await page.goto(api.origin);
    await page.locator(hasRules ? '#hint:not(:empty)' : '#submit:enabled').waitFor();
    await page.focus('#name');
    return { api, page, ...controls(page, await context.newCDPSession(page)) };
  };
}

function controls(page, ime) {
  const reaches = (status) => page.locator(`form[data-status=${status}]`).waitFor();
  return {
    reaches,
    checks: () => page.evaluate(() => window.checks),
    status: () => page.getAttribute('form', 'data-status'),
    text: (selector) => page.textContent(selector),
    icons: () => page.$$eval('.icon use', (all) => all.filter((use) => use.checkVisibility()).map((use) => use.classList[0])),
    /** The statuses that were shown since the last call. */
    history: () => page.evaluate(() => [...window.statuses].filter((status) => window.statuses.delete(status))),
    async enter(name, status) {
      await page.fill('#name', name);
      await page.clock.runFor(250);
      await reaches(status);
    },
    /** Replaces the text that the keyboard is composing, and pauses. */
    async compose(text, pauseMs) {
      await page.focus('#name');
      await ime.send('Input.imeSetComposition', { text, selectionStart: text.length, selectionEnd: text.length });
      await page.clock.runFor(pauseMs);
    },
    commit: (text) => ime.send('Input.insertText', { text }),
  };
}
