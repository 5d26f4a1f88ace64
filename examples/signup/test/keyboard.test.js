// The page in a browser, used with a keyboard or an input method.

import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { PHONE, usePages } from './browser.js';
import { createDatabase } from './support.js';

const { url, rowsOf } = await createDatabase('keyboard', ['maria']);

/** Presses Enter and keeps it down, so that it repeats once whatever the first press began has finished. */
async function holdEnter(page, finished) {
  await page.keyboard.down('Enter');
  await finished();
  for (let repeat = 0; repeat < 3; repeat++) await page.keyboard.down('Enter');
  await page.keyboard.up('Enter');
}

describe('the keyboard', () => {
  const open = usePages(url());
  const focused = (page) => page.evaluate(() => document.activeElement.id);

  it('is enough to sign up with a suggestion', async (t) => {
    const { page, settles, reaches, text } = await open(t);
    await page.keyboard.type('maria');
    await page.clock.runFor(250);
    await reaches('taken');
    await page.keyboard.press('Tab');
    const suggestion = await text('#suggestions :focus');
    await page.keyboard.press('Enter');
    await settles('available');
    await page.keyboard.press('Enter');
    await reaches('created');
    assert.equal(await page.getByRole('textbox', { name: 'Username' }).inputValue(), suggestion);
    assert.equal(await rowsOf(suggestion), 1);
  });

  it('only fills the field if Enter is held on a suggestion', async (t) => {
    const { page, enter, settles, offers, posts } = await open(t);
    await enter('maria', 'taken');
    const [suggestion] = await offers();
    await page.keyboard.press('Tab');
    await holdEnter(page, () => settles('available'));
    assert.deepEqual([await posts(), await page.inputValue('#name')], [[], suggestion]);
  });

  it('only holds the name if Enter is held on Hold', async (t) => {
    const { page, enter, reaches, posts } = await open(t);
    await enter('heavy.finger', 'available');
    await page.focus('#hold');
    await holdEnter(page, () => reaches('kept'));
    assert.deepEqual(await posts(), ['/api/hold']);
  });

  it('sends one sign-up if Enter is held in the field', async (t) => {
    const { page, reaches, posts } = await open(t);
    await page.keyboard.type('maria');
    await holdEnter(page, () => reaches('taken'));
    assert.deepEqual(await posts(), ['/api/signup']);
  });

  it('leaves the focus on the button after a hold, and moves it to the field after a refusal', async (t) => {
    const { page, enter, reaches } = await open(t);
    for (const [name, before, after, focus] of [
      ['steady', 'available', 'kept', 'hold'],
      ['maria', 'taken', 'taken', 'name'],
    ]) {
      await enter(name, before);
      await page.press('#hold', 'Space');
      await reaches(after);
      assert.equal(await focused(page), focus);
    }
  });

  it('keeps the focus in the form when the focused suggestion is replaced', async (t) => {
    const { page, enter, returnToTab, settles } = await open(t);
    await enter('maria', 'taken');
    await page.keyboard.press('Tab');
    await returnToTab();
    await settles('taken');
    assert.equal(await focused(page), 'name');
  });

  it('checks a word that is still being composed, and leaves the composition alone', async (t) => {
    const { page, compose, commit, checks, reaches, status, history } = await open(t);
    await compose('scam', 250);
    await reaches('invalid');
    await compose('mar', 249);
    await compose('maria', 250);
    await reaches('taken');
    await compose('mariam', 250);
    await reaches('available');
    assert.equal(await page.inputValue('#name'), 'mariam', 'an ended composition would be added to, not replaced');

    await history();
    await commit('mariam');
    await page.clock.runFor(1000);
    assert.deepEqual([await checks(), await status(), await history()], [['scam', 'maria', 'mariam'], 'available', []]);
  });

  it('finds no fault with an unfinished syllable until composing ends', async (t) => {
    const { page, compose, commit, reaches, history } = await open(t);
    for (const text of ['k', "ni'hao", 'ㅎ', '한']) {
      await compose(text, 250);
      await reaches('idle');
    }
    assert(!(await history()).includes('invalid'));
    await commit('한');
    await page.clock.runFor(250);
    await reaches('invalid');

    await page.route('**/api/check?*', (route) => route.fulfill({ json: { available: false, reason: 'taken' } }));
    await page.fill('#name', '');
    await compose('하', 250);
    await reaches('idle');
    await commit('하');
    await page.clock.runFor(250);
    await reaches('taken');
  });

  it('signs up with a word that is still being composed', async (t) => {
    const { page, compose, reaches, status } = await open(t);
    await compose('android', 0);
    await page.tap('#submit');
    await reaches('created');
    await page.clock.runFor(1000);
    assert.deepEqual([await status(), await rowsOf('android')], ['created', 1]);
  });

  it('takes a tap on a suggestion while a word is being composed', async (t) => {
    const { page, compose, reaches, settles, offers } = await open(t, { viewport: PHONE });
    await compose('maria', 250);
    await reaches('taken');
    const [name] = await offers();
    await page.tap('#suggestions button');
    await settles('available');
    assert.equal(await page.inputValue('#name'), name);
  });
});
