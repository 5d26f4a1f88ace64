// The page in a browser: a hold from its start to its end, and leaving the page meanwhile.

import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { loseReply, usePages } from './browser.js';
import { createDatabase } from './support.js';

const TEN_MINUTES = 600_000;
const HOLD_HAS_ENDED = /^Your hold on this name has ended/;
const { url, sql, reasonOf, endHold } = await createDatabase('holds', ['maria']);

// With no mirror, a check sees at once what a test has changed in the database.
const EXACT = { mirror: false };

describe('a hold', () => {
  const open = usePages(url());

  it('keeps a name for this tab, and from another tab', async (t) => {
    const mine = await open(t);
    await mine.hold('Heron');
    assert.match(await mine.text('#verdict'), /^heron is held for you/);

    const other = await open(t);
    await other.enter('heron', 'taken');
    assert.match(await other.text('#verdict'), /kept for someone else/);
    assert.match(await other.text('li[aria-current=true]'), /^Holds/);
    for (const button of ['#hold', '#submit']) {
      await other.page.click(button);
      await other.reaches('taken');
    }

    await mine.page.click('#submit');
    await mine.reaches('created');
  });

  it('shows again when its name is typed again, and not for a look-alike or a name that was held before', async (t) => {
    const { hold, enter } = await open(t, EXACT);
    await hold('egret');
    await hold('stork');
    await enter('egret', 'available');
    await enter('st0rk', 'available');
    await enter('Stork', 'kept');
  });

  it('is released by a sign-up with another name, unless that is refused', async (t) => {
    const { page, hold, enter, reaches } = await open(t);
    await hold('first.bird');
    await enter('maria', 'taken');
    await page.click('#submit');
    await reaches('taken');
    assert.equal(await reasonOf('first.bird'), 'held');

    await enter('second.bird', 'available');
    await page.click('#submit');
    await reaches('created');
    assert.equal(await reasonOf('first.bird'), 'available');
  });

  it('says when it has expired, and can be taken again', async (t) => {
    const { page, hold, reaches, settles, text, icons } = await open(t, EXACT);
    await hold('mayfly');
    await endHold('mayfly');
    await page.clock.runFor(TEN_MINUTES);
    await settles('expired');
    assert.match(await text('#verdict'), HOLD_HAS_ENDED);
    assert.deepEqual(await icons(), ['warning']);
    await page.click('#hold');
    await reaches('kept');
  });

  it('counts down, and starts again when it is renewed', async (t) => {
    const { page, hold, reaches, text } = await open(t);
    await hold('tortoise');
    await page.clock.fastForward(TEN_MINUTES - 30_000);
    assert.match(await text('#feedback'), /ends in 30 seconds/);
    await page.click('#hold');
    await reaches('kept');
    await page.clock.fastForward(60_000);
    assert.match(await text('#feedback'), /ends in 9 minutes/);
  });

  it('says that it has expired, and that the name has gone, when a sleeping device wakes', async (t) => {
    const { api, page, hold, settles, text, offers } = await open(t, EXACT);
    await hold('dormouse');
    await endHold('dormouse');
    await api.signUp('dormouse');
    await page.clock.fastForward(6 * TEN_MINUTES);
    await settles('taken');
    assert.match(await text('#verdict'), HOLD_HAS_ENDED);
    assert.equal((await offers()).length, 4);
  });

  it('says that it has expired even if the server cannot be reached', async (t) => {
    const { page, hold, settles, text } = await open(t);
    await hold('castaway');
    await page.route('**/api/check?*', (route) => route.abort());
    await page.clock.fastForward(TEN_MINUTES);
    await settles('unknown');
    assert.match(await text('#verdict'), HOLD_HAS_ENDED);
  });

  it('leaves another name alone when it expires, and says so when its own is typed again', async (t) => {
    const { page, hold, enter, history, text } = await open(t, EXACT);
    await hold('firefly');
    await enter('glowworm', 'available');
    await history();
    await endHold('firefly');
    await page.clock.fastForward(TEN_MINUTES);
    assert.deepEqual([await history(), await text('#verdict')], [[], 'That name is available.']);
    await enter('firefly', 'expired');
  });
});

describe('leaving the page', () => {
  const open = usePages(url());
  const leave = ({ page, api }) => page.goto(`${api.origin}/icons.svg`);

  /** Goes back, and asserts that the browser restored the page from its back/forward cache. */
  async function goBack(page) {
    await page.goBack({ waitUntil: 'commit' });
    assert(await page.evaluate(() => window.wasLeft));
  }

  it('keeps the hold for a person who comes back by a link', async (t) => {
    const tab = await open(t);
    await tab.hold('swallow');
    await leave(tab);
    await tab.page.goto(tab.api.origin);
    await tab.enter('swallow', 'kept');
    await tab.page.click('#submit');
    await tab.reaches('created');
  });

  it('puts the held name back in the field after a reload', async (t) => {
    const { page, hold, settles } = await open(t);
    await hold('martin');
    await page.reload();
    await settles('kept');
    assert.equal(await page.inputValue('#name'), 'martin');
  });

  it('keeps the hold through a reload in a browser that blocks storage', async (t) => {
    const blockStorage = () =>
      Object.defineProperty(window, 'sessionStorage', {
        get() {
          throw new DOMException('Access is denied', 'SecurityError');
        },
      });
    const { page, hold, settles } = await open(t, { prepare: (tab) => tab.addInitScript(blockStorage) });
    await hold('hermit');
    await page.reload();
    await settles('kept');
  });

  it('knows a sign-up whose reply was lost before the person left', async (t) => {
    const tab = await open(t);
    await tab.page.route('**/api/signup', loseReply, { times: 1 });
    await tab.page.keyboard.type('wanderer\n');
    await tab.reaches('unconfirmed');
    await leave(tab);
    await tab.page.goto(tab.api.origin);
    await tab.enter('wanderer', 'created');
  });

  it('removes the tick from a name that was taken while the tab was hidden', async (t) => {
    const { enter, returnToTab, settles } = await open(t, EXACT);
    await enter('cuckoo', 'available');
    await sql("INSERT INTO users (username) VALUES ('cuckoo')");
    await returnToTab();
    await settles('taken');
  });

  it('notices after Back that the hold has gone to somebody else', async (t) => {
    const tab = await open(t, EXACT);
    await tab.hold('nestling');
    await tab.page.evaluate(() => (window.wasLeft = true));
    await leave(tab);
    await endHold('nestling');
    await tab.api.signUp('nestling');
    await goBack(tab.page);
    await tab.settles('taken');
    assert.match(await tab.text('#verdict'), HOLD_HAS_ENDED);
  });

  it('knows after Back of a sign-up that a later copy of the page made', async (t) => {
    const tab = await open(t, EXACT);
    await tab.enter('twin', 'available');
    await tab.page.evaluate(() => (window.wasLeft = true));
    await tab.page.goto(`${tab.api.origin}/?again`);
    await tab.page.keyboard.type('twin\n');
    await tab.reaches('created');
    await goBack(tab.page);
    await tab.settles('created');
  });
});
