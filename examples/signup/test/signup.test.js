// The page in a browser, from the press of a button on.

import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { usePages } from './browser.js';
import { createDatabase } from './support.js';

const LONGEST = 'm'.repeat(30);
const PHONE = { width: 390, height: 844 };
const { sql, url } = await createDatabase('signing_up', ['maria', LONGEST]);
const rowsOf = async (name) => (await sql('SELECT FROM users WHERE username = $1', [name])).length;

/** Lets a request reach the server, and drops the reply. */
async function loseReply(route) {
  await route.fetch();
  await route.abort('connectionreset');
}

describe('signing up', () => {
  const open = usePages(url());

  it('offers other names to the loser of a race', async (t) => {
    const { api, page, enter, reaches, text } = await open(t);
    await enter('bob', 'available');
    assert.equal((await api.signUp('bob')).status, 201);
    await page.click('#submit');
    await reaches('taken');
    assert.equal(await text('#verdict'), 'That name is taken.');
    await page.click('#suggestions button');
    await page.clock.runFor(1);
    await reaches('available');
  });

  it('keeps the name when a sign-up fails, and can try again', async (t) => {
    const { page, reaches, checks } = await open(t);
    await page.route('**/api/signup', (route) => route.fulfill({ status: 503, json: {} }), { times: 1 });
    await page.keyboard.type('second.try\n');
    await reaches('failed');
    await page.keyboard.press('Enter');
    await reaches('created');
    await page.clock.runFor(1000);
    assert.deepEqual(await checks(), [], 'a check left over from typing would replace the welcome');
  });

  it('signs up once for a double click', async (t) => {
    const { page, enter, reaches, status } = await open(t);
    await enter('eager', 'available');
    await page.click('#submit');
    await reaches('created');
    await page.click('#submit');
    assert.equal(await status(), 'created');
  });

  it('works by keyboard alone', async (t) => {
    const { page, reaches, text } = await open(t);
    await page.keyboard.type('maria');
    await page.clock.runFor(250);
    await reaches('taken');
    await page.keyboard.press('Tab');
    const suggestion = await text('#suggestions :focus');
    await page.keyboard.press('Enter');
    await page.clock.runFor(1);
    await reaches('available');
    await page.keyboard.press('Enter');
    await reaches('created');
    assert.equal(await page.getByRole('textbox', { name: 'Username' }).inputValue(), suggestion);
    assert.equal(await rowsOf(suggestion), 1);
  });

  it('holds a name for this tab, through a reload, and from another tab', async (t) => {
    const mine = await open(t);
    await mine.enter('Heron', 'available');
    await mine.page.click('#hold');
    await mine.reaches('kept');
    assert.match(await mine.text('#verdict'), /^heron is held for you for 10 minutes/);

    const other = await open(t);
    await other.enter('heron', 'taken');
    assert.match(await other.text('#verdict'), /kept for someone else/);
    assert.match(await other.text('li[aria-current=true]'), /^Holds/);
    for (const button of ['#hold', '#submit']) {
      await other.page.click(button);
      await other.reaches('taken');
    }

    await mine.page.reload();
    await mine.enter('heron', 'available');
    await mine.page.click('#submit');
    await mine.reaches('created');
  });

  it('welcomes a person who tries again after the reply was lost', async (t) => {
    const { page, reaches } = await open(t);
    await page.route('**/api/signup', loseReply, { times: 1 });
    await page.keyboard.type('lost.reply\n');
    await reaches('failed');
    assert.equal(await rowsOf('lost.reply'), 1);
    await page.keyboard.press('Enter');
    await reaches('created');
    assert.equal(await rowsOf('lost.reply'), 1);
  });

  it('does not call the name taken if the person reloads after the reply was lost', async (t) => {
    const { page, enter, reaches, text } = await open(t);
    await page.route('**/api/signup', loseReply, { times: 1 });
    await page.keyboard.type('reloader\n');
    await reaches('failed');
    await page.reload();
    await enter('Reloader', 'unconfirmed');
    assert.match(await text('#verdict'), /Press Sign up/);
    await page.click('#submit');
    await reaches('created');
  });

  it("keeps the person's own name green after the welcome, and nobody else's", async (t) => {
    const { page, enter, reaches } = await open(t);
    await page.keyboard.type('maria\n');
    await reaches('taken');
    await enter('homer', 'available');
    await page.click('#submit');
    await reaches('created');
    await enter('Homer ', 'created');
    assert.equal(await page.getAttribute('#name', 'aria-invalid'), 'false');
    assert.equal(await page.locator('#suggestions button').count(), 0);
    await enter('maria', 'taken');
  });

  it('signs up with a word that the keyboard is still composing', async (t) => {
    const { page, compose, reaches, status } = await open(t);
    await compose('android', 0);
    await page.tap('#submit');
    await reaches('created');
    await page.clock.runFor(1000);
    assert.deepEqual([await status(), await rowsOf('android')], ['created', 1]);
  });

  it('signs up on Enter while the rules are still loading', async (t) => {
    const { page, reaches, text } = await open(t, { rules: () => {} });
    await page.keyboard.type('Hasty\n');
    await reaches('created');
    assert.match(await text('#verdict'), /^Welcome, hasty!/);
  });

  it('says what is wrong with a paste that the server cannot take', async (t) => {
    const { page, enter, reaches, text } = await open(t, { rules: (route) => route.abort() });
    for (const [name, message] of [
      ['a'.repeat(2000), /too long|at most 30/],
      ['я'.repeat(20_000), /too long/],
      ['a\0b', /cannot contain NUL/],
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

  it('says how long to wait after too many sign-ups', async (t) => {
    const { api, page, enter, reaches, text } = await open(t, { signUpsPerMinute: 1 });
    await api.signUp('maria');
    await page.keyboard.type('maria\n');
    await reaches('failed');
    assert.match(await text('#verdict'), /^Too many requests.\nTry again in \d+ seconds.$/);
    await enter('maria', 'taken');
  });

  it('only fills the field for a double tap on the last suggestion', async (t) => {
    const { page, enter, reaches } = await open(t, { viewport: PHONE });
    const tapAt = ({ x, y, width, height }) => page.touchscreen.tap(x + width / 2, y + height / 2);
    await enter(LONGEST, 'taken');
    const last = page.locator('#suggestions button').last();
    const [name, place] = [await last.textContent(), await last.boundingBox()];
    const submitPlace = await page.locator('#submit').boundingBox();
    await tapAt(place);
    await tapAt(place);
    await page.clock.runFor(1);
    await reaches('available');
    assert.deepEqual(await page.locator('#submit').boundingBox(), submitPlace);

    // The second tap, if the page has scrolled the button under it.
    await page.dispatchEvent('#submit', 'click', { detail: 2 });
    assert.equal(await page.getAttribute('form', 'data-status'), 'available');
    assert.deepEqual([await page.inputValue('#name'), await rowsOf(name)], [name, 0]);
  });

  it('takes a tap on a suggestion while the keyboard is composing', async (t) => {
    const { page, compose, reaches } = await open(t, { viewport: PHONE });
    await compose('maria', 250);
    await reaches('taken');
    const name = await page.textContent('#suggestions button');
    await page.tap('#suggestions button');
    await page.clock.runFor(1);
    await reaches('available');
    assert.equal(await page.inputValue('#name'), name);
  });

  it('fits a small phone, with touch targets of 44 px', async (t) => {
    const { page, enter } = await open(t, { viewport: { width: 320, height: 568 } });
    const boxes = (selector) => page.$$eval(selector, (all) => all.map((node) => node.getBoundingClientRect().toJSON()));
    for (const name of [LONGEST, 'maria']) {
      await enter(name, 'taken');
      assert.deepEqual((await boxes('body *')).filter(({ right }) => right > 320), []);
      const targets = await boxes('input, button');
      assert.deepEqual(targets.map(({ width, height }) => Math.min(width, height) >= 44), Array(7).fill(true));
    }
  });
});
