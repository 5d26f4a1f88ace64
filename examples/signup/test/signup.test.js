// The page in a browser, from the press of a button on.

import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { PHONE, usePages } from './browser.js';
import { createDatabase } from './support.js';

const LONGEST = 'm'.repeat(30);
const { url, rowsOf } = await createDatabase('signing_up', ['maria', LONGEST]);

describe('signing up', () => {
  const open = usePages(url());

  it('offers other names to the loser of a race', async (t) => {
    const { api, page, enter, reaches, settles, text } = await open(t);
    await enter('bob', 'available');
    assert.equal((await api.signUp('bob')).status, 201);
    await page.click('#submit');
    await reaches('taken');
    assert.equal(await text('#verdict'), 'That name is taken.');
    await page.click('#suggestions button');
    await settles('available');
  });

  it('still offers respellings after Sign up or Hold is pressed', async (t) => {
    const { page, enter, reaches, offers } = await open(t);
    await enter('мария', 'invalid');
    for (const button of ['#submit', '#hold']) {
      await page.click(button);
      await reaches('invalid');
      assert.equal((await offers())[0], 'mariya');
    }
  });

  it('keeps the name when a sign-up fails, and can try again', async (t) => {
    const { page, reaches, checks } = await open(t);
    await page.route('**/api/signup', (route) => route.fulfill({ status: 503, json: { saved: false } }), { times: 1 });
    await page.keyboard.type('second.try\n');
    await reaches('failed');
    await page.keyboard.press('Enter');
    await reaches('created');
    await page.clock.runFor(1000);
    assert.deepEqual(await checks(), [], 'a check left over from typing would replace the welcome');
  });

  it('signs up once for two clicks', async (t) => {
    const { page, enter, reaches, posts } = await open(t);
    await enter('eager', 'available');
    await page.click('#submit');
    await reaches('created');
    await page.click('#submit');
    assert.deepEqual(await posts(), ['/api/signup']);
  });

  it("keeps the person's own names green after the welcome, and nobody else's", async (t) => {
    const { page, enter, reaches, offers } = await open(t, { mirror: false });
    await page.keyboard.type('maria\n');
    await reaches('taken');
    for (const name of ['homer', 'marge']) {
      await enter(name, 'available');
      await page.click('#submit');
      await reaches('created');
      assert.equal(await rowsOf(name), 1);
    }
    await enter('Homer ', 'created');
    assert.deepEqual([await page.getAttribute('#name', 'aria-invalid'), await offers()], ['false', []]);
    await enter('maria', 'taken');
  });

  it('signs up on Enter while the rules are still loading', async (t) => {
    const { page, reaches, text } = await open(t, { prepare: (tab) => tab.route('**/api/rules', () => {}) });
    await page.keyboard.type('Hasty\n');
    await reaches('created');
    assert.match(await text('#verdict'), /^Welcome, hasty!/);
  });

  it('says what is wrong with a paste that the server cannot take', async (t) => {
    const { page, enter, reaches, text } = await open(t);
    for (const [name, message] of [
      ['a'.repeat(2000), /too long/],
      ['я'.repeat(20_000), /too long/],
      ['a\0b', /a character that cannot be saved/],
    ]) {
      await enter(name, 'invalid');
      assert.match(await text('#verdict'), message);
      for (const button of ['#hold', '#submit']) {
        await page.click(button);
        await reaches('invalid');
        assert.match(await text('#verdict'), message);
      }
    }
  });

  it('only fills the field for a double tap on the last suggestion', async (t) => {
    const { page, enter, settles, status } = await open(t, { viewport: PHONE });
    const tapAt = ({ x, y, width, height }) => page.touchscreen.tap(x + width / 2, y + height / 2);
    await enter(LONGEST, 'taken');
    const last = page.locator('#suggestions button').last();
    const [name, place] = [await last.textContent(), await last.boundingBox()];
    const submitPlace = await page.locator('#submit').boundingBox();
    await tapAt(place);
    await tapAt(place);
    await settles('available');
    assert.deepEqual(await page.locator('#submit').boundingBox(), submitPlace);

    // The second tap, if the page has scrolled the button under it.
    await page.dispatchEvent('#submit', 'click', { detail: 2 });
    assert.deepEqual([await status(), await page.inputValue('#name'), await rowsOf(name)], ['available', name, 0]);
  });

  for (const language of ['en', 'fa']) {
    it(`fits a small phone, with touch targets of 44 px (${language})`, async (t) => {
      const { page, enter } = await open(t, { path: `/?lang=${language}`, viewport: { width: 320, height: 568 } });
      const boxes = (selector) => page.$$eval(selector, (all) => all.map((node) => node.getBoundingClientRect().toJSON()));
      for (const name of [LONGEST, 'maria']) {
        await enter(name, 'taken');
        assert.deepEqual((await boxes('body *')).filter(({ left, right }) => left < 0 || right > 320), []);
        const targets = await boxes('input, button, a');
        assert.deepEqual(targets.map(({ width, height }) => Math.min(width, height) >= 44), Array(8).fill(true));
      }
    });
  }
});
