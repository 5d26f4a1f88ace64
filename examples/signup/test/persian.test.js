// The page in a browser, in Persian.

import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import en from '../public/words/en.js';
import fa from '../public/words/fa.js';
import { usePages } from './browser.js';
import { STEADY_MIRROR, createDatabase } from './support.js';

const NON_JOINER = '\u200c';
const TAKEN = 'این نام قبلاً گرفته شده است.';

/** What an Arabic keyboard types for a Persian text: its own yeh, kaf and digits. */
const onArabicKeyboard = (text) =>
  text
    .replaceAll('\u06cc', '\u064a')
    .replaceAll('\u06a9', '\u0643')
    .replace(/[\u06f0-\u06f9]/g, (digit) => String.fromCharCode(digit.charCodeAt(0) - 0x06f0 + 0x0660));

const { url, rowsOf } = await createDatabase('persian', ['maria', 'علی', 'سارا']);

/** Runs in the page. Returns an element's characters in the order in which they are drawn, from left to right. */
function drawnOrder(element) {
  const text = element.firstChild;
  const leftOf = (index) => {
    const range = new Range();
    range.setStart(text, index);
    range.setEnd(text, index + 1);
    return range.getBoundingClientRect().left;
  };
  return [...text.data].map((char, index) => [leftOf(index), char]).sort(([a], [b]) => a - b).map(([, char]) => char).join('');
}

describe('in a Persian browser', () => {
  const open = usePages(url(), { locale: 'fa-IR' });

  it('has every phrase, with the same placeholders', () => {
    const placeholders = (words) => Object.entries(words).map(([phrase, text]) => [phrase, text.match(/\{\w+\}/g)?.sort()]);
    assert.deepEqual(placeholders(fa), placeholders(en));
  });

  it('runs from right to left, with no English left and the icon clear of the name', async (t) => {
    const { page, enter, text } = await open(t);
    assert.deepEqual(await page.$eval('html', ({ lang, dir }) => [lang, dir]), ['fa', 'rtl']);
    assert.equal(await text('#hint:not(:empty)'), '۳ تا ۳۰ نویسه: a-z،\u200f 0-9،\u200f حروف فارسی، و .\u00a0_\u00a0-');
    assert.deepEqual((await page.innerText('body')).match(/[a-z]{2,}/gi), ['English', 'INSERT']);

    await enter('quillfox', 'available');
    const [form, panel, field, icon] = await Promise.all(['form', 'section', '#name', '.icon'].map((each) => page.locator(each).boundingBox()));
    const padding = await page.$eval('#name', (input) => parseFloat(getComputedStyle(input).paddingLeft));
    assert(panel.x < form.x);
    assert(icon.x + icon.width <= field.x + padding);
  });

  it('gets messages in Persian from the mirror, the database, a hold and a sign-up', async (t) => {
    const { page, enter, reaches, text } = await open(t, STEADY_MIRROR);
    for (const [name, status, message, layer] of [
      ['کوروش', 'available', 'این نام در دسترس است.', 'mirror'],
      ['آ', 'invalid', 'حداقل ۳ نویسه وارد کنید.', 'mirror'],
      ['علی', 'taken', TAKEN, 'index'],
      ['علی', 'taken', TAKEN, 'cache'],
    ]) {
      await enter(name, status);
      assert.deepEqual([await text('#verdict'), await page.getAttribute('li[aria-current=true]', 'data-layers')], [message, layer]);
    }
    for (const button of ['#hold', '#submit']) {
      await page.click(button);
      await reaches('taken');
      assert.equal(await text('#verdict'), TAKEN);
    }
  });

  it('refuses the names that its first paragraph says it will', async (t) => {
    const { page, enter, text } = await open(t);
    const names = await page.locator('.lead bdi').allTextContents();
    for (const [status, message] of [['taken', /گرفته/], ['taken', /شبیه/], ['taken', /رزرو/], ['invalid', /غیرمجاز/]]) {
      await enter(onArabicKeyboard(names.shift()), status);
      assert.match(await text('#verdict'), message);
    }
  });

  it('writes counts, times and suggestions in Persian digits', async (t) => {
    const { page, hold, reaches, text, offers } = await open(t);
    await page.keyboard.type('علی');
    await page.clock.runFor(250);
    await reaches('taken');
    assert.deepEqual(await Promise.all(['#keystrokes', '#requests'].map(text)), ['۳', '۱']);
    assert.match(await text('li[aria-current=true] .time'), /^[۰-۹٬]+ /);
    for (const name of await offers()) assert.match(name, /^علی_?[۰-۹]+$/);
    await hold('داریوش');
    assert.match(await text('#countdown'), /۱۰ دقیقه/);
  });

  it("takes an Arabic keyboard's letters and digits for Persian ones, from the check to the row", async (t) => {
    const { page, enter, reaches, text } = await open(t, { mirror: false });
    const [name, typed] = ['کیان۱۳', onArabicKeyboard('کیان۱۳')];
    await enter(onArabicKeyboard('علی'), 'taken');
    await enter(typed, 'available');
    assert.equal(await text('#verdict bdi'), name);
    await page.click('#hold');
    await reaches('kept');
    await enter(typed, 'kept');
    await page.click('#submit');
    await reaches('created');
    assert.deepEqual([await rowsOf(name), await rowsOf(typed)], [1, 0]);
    await enter(typed, 'created');
  });

  it('keeps a non-joiner where it shows, drops one elsewhere, and lets nobody else leave it out', async (t) => {
    const name = `امیرعلی${NON_JOINER}نژاد`;
    const mine = await open(t);
    await mine.enter(`سارا${NON_JOINER}`, 'taken');
    await mine.enter(`\u200f${onArabicKeyboard(name)}${NON_JOINER}`, 'available');
    await mine.page.click('#submit');
    await mine.reaches('created');
    assert.equal(await rowsOf(name), 1);

    const other = await open(t);
    await other.enter(name.replace(NON_JOINER, ''), 'taken');
    await other.enter(name, 'taken');
    await other.page.click(`#suggestions button:has-text("${NON_JOINER}")`);
    await other.settles('available');
  });

  it('draws a name in its own direction, within a sentence and on a button', async (t) => {
    const { page, hold, enter } = await open(t);
    await hold('7.eleven');
    assert.equal(await page.$eval('#verdict bdi', drawnOrder), '7.eleven');
    await page.route('**/api/check?*', (route) =>
      route.fulfill({ json: { name: '9.lives', available: false, reason: 'taken', suggestions: ['9.lives_42'] } }),
    );
    await enter('9.lives', 'taken');
    assert.equal(await page.$eval('#suggestions bdi', drawnOrder), '9.lives_42');
  });

  it('switches to English, messages too, and keeps the hold', async (t) => {
    const { page, hold, enter, settles, text } = await open(t);
    await hold('رضا_۱۲');
    await Promise.all([page.waitForURL('**/?lang=en'), page.click('#other-language')]);
    await settles('kept');
    assert.match(await text('#verdict'), /^رضا_۱۲ is held for you/);
    assert.equal(await page.$eval('#verdict bdi', drawnOrder), '۱۲_اضر');
    await enter('maria', 'taken');
    assert.equal(await text('#verdict'), 'That name is taken.');
  });
});
