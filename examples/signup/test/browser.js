// Opens the page in Chromium, and gives tests short ways to type in it and read it.

import assert from 'node:assert/strict';
import { after, before } from 'node:test';
import { chromium } from 'playwright-core';
import { serve } from './support.js';

export const PHONE = { width: 390, height: 844 };

/** A route that lets a request reach the server, and drops the reply. */
export async function loseReply(route) {
  await route.fetch();
  await route.abort('connectionreset');
}

/** Runs in the page. Notes requests and statuses as they happen, so that "none" needs no waiting. */
function record() {
  const realFetch = window.fetch;
  window.checks = [];
  window.posts = [];
  window.fetch = (address, init) => {
    if (address.pathname === '/api/check') window.checks.push(address.searchParams.get('name'));
    if (init?.method === 'POST') window.posts.push(address);
    return realFetch(address, init);
  };
  window.statuses = new Set();
  const observer = new MutationObserver(() => window.statuses.add(document.forms[0].dataset.status));
  observer.observe(document, { subtree: true, attributeFilter: ['data-status'] });
}

/** Starts a browser for the enclosing suite. Returns a function that serves the page and opens it in a new tab. */
export function usePages(url, { locale } = {}) {
  let browser;
  let context;
  before(async () => {
    browser = await chromium.launch({
      executablePath: process.env.CHROMIUM,
      args: ['--disable-gpu', '--disable-quic'],
      ignoreDefaultArgs: ['--disable-back-forward-cache'],
    });
    context = await browser.newContext({ hasTouch: true, locale });
    context.setDefaultTimeout(20_000);
    await context.addInitScript(record);
    // The clock is stopped, so that a pause lasts exactly as long as the test says.
    await context.clock.install({ time: 0 });
    await context.clock.pauseAt(3_600_000);
  });
  after(() => browser.close());

  /** "prepare" gets the tab before the page loads. */
  return async (t, { path = '/', viewport, prepare, databaseUrl = url, ...serverOptions } = {}) => {
    const api = await serve(t, databaseUrl, serverOptions);
    const page = await context.newPage();
    const errors = [];
    page.on('pageerror', (error) => errors.push(error));
    t.after(async () => {
      await page.close();
      assert.deepEqual(errors, []);
    });

    if (viewport) await page.setViewportSize(viewport);
    await prepare?.(page);
    await page.goto(api.origin + path);
    return { api, page, ...controls(page, await context.newCDPSession(page)) };
  };
}

function controls(page, ime) {
  const status = () => page.getAttribute('form', 'data-status');
  const reaches = (wanted) =>
    page
      .locator(`form[data-status=${wanted}]`)
      .waitFor()
      .catch(async () => assert.fail(`The status is "${await status()}", not "${wanted}": ${await page.innerText('#feedback')}`));
  async function enter(name, wanted) {
    await page.fill('#name', name);
    await page.clock.runFor(250);
    await reaches(wanted);
  }
  return {
    status,
    reaches,
    enter,
    /** Lets a check that needs no pause begin, and waits for its verdict. */
    async settles(wanted) {
      await page.clock.runFor(1);
      await reaches(wanted);
    },
    async hold(name) {
      await enter(name, 'available');
      await page.click('#hold');
      await reaches('kept');
    },
    checks: () => page.evaluate(() => window.checks),
    posts: () => page.evaluate(() => window.posts),
    text: (selector) => page.textContent(selector),
    offers: () => page.locator('#suggestions button').allTextContents(),
    icons: () => page.$$eval('.icon use', (all) => all.filter((use) => use.checkVisibility()).map((use) => use.classList[0])),
    /** The statuses that were shown since the last call. */
    history: () => page.evaluate(() => [...window.statuses].filter((each) => window.statuses.delete(each))),
    /** Sends the event that a browser sends when its tab is shown again. Headless tabs are never hidden. */
    returnToTab: () => page.evaluate(() => document.dispatchEvent(new Event('visibilitychange'))),
    /** Replaces the text that the keyboard is composing, and pauses. */
    async compose(text, pauseMs) {
      await page.focus('#name');
      await ime.send('Input.imeSetComposition', { text, selectionStart: text.length, selectionEnd: text.length });
      await page.clock.runFor(pauseMs);
    },
    commit: (text) => ime.send('Input.insertText', { text }),
  };
}
