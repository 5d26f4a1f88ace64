// The page in a browser, when a reply is lost, the database is away, or a limit is reached.

import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { loseReply, usePages } from './browser.js';
import { createDatabase, createOldDatabase, startRelay } from './support.js';

const MAY_HAVE_GONE_THROUGH = /may have gone through/;
const { url, rowsOf, reasonOf, whileLocked } = await createDatabase('failures', ['maria']);

describe('a request that fails', () => {
  const open = usePages(url());

  /** Opens the page, and signs up with a reply that never comes. */
  async function signUpUnanswered(t, name, route = loseReply) {
    const tab = await open(t);
    await tab.page.route('**/api/signup', route, { times: 1 });
    await tab.page.keyboard.type(`${name}\n`);
    await tab.reaches('unconfirmed');
    return tab;
  }

  it('says that a sign-up whose reply was lost may have gone through, and confirms it', async (t) => {
    const { page, reaches, text } = await signUpUnanswered(t, 'lost.reply');
    assert.match(await text('#verdict'), MAY_HAVE_GONE_THROUGH);
    await page.keyboard.press('Enter');
    await reaches('created');
    assert.equal(await rowsOf('lost.reply'), 1);
  });

  for (const [failure, reply] of [
    ["a proxy's 503", { status: 503, json: { message: 'Service Unavailable' } }],
    ['a 201 that is cut short', { status: 201, body: '{"na' }],
  ]) {
    it(`says the same after ${failure}`, async (t) => {
      const { text } = await signUpUnanswered(t, 'in.doubt', (route) => route.fulfill(reply));
      assert.match(await text('#verdict'), MAY_HAVE_GONE_THROUGH);
    });
  }

  it("says the same when the server loses the database's reply", async (t) => {
    const relay = await startRelay(t);
    const { page, enter, reaches } = await open(t, { databaseUrl: url(relay.folder) });
    await enter('half.way', 'available');
    relay.loseReplyTo('SELECT sign_up');
    await page.keyboard.press('Enter');
    await reaches('unconfirmed');
    assert.equal(await rowsOf('half.way'), 1);
    await page.keyboard.press('Enter');
    await reaches('created');
  });

  it('goes on saying so while later checks and attempts fail', async (t) => {
    const { page, enter, reaches } = await signUpUnanswered(t, 'persistent');
    await page.route('**/api/**', (route) => route.fulfill({ status: 503, json: { saved: false } }));
    await page.click('#submit');
    await reaches('unconfirmed');
    await page.click('#hold');
    await reaches('unconfirmed');
    await enter('Persistent', 'unconfirmed');
  });

  it('makes no second account for a person who then tries another name', async (t) => {
    const { page, enter, reaches, text } = await signUpUnanswered(t, 'first.choice');
    await enter('second.choice', 'available');
    await page.click('#submit');
    await reaches('created');
    assert.deepEqual([await rowsOf('first.choice'), await reasonOf('second.choice')], [1, 'available']);
    assert.match(await text('#verdict'), /^Your earlier sign-up went through.\nWelcome, first\.choice!/);
    assert.equal(await page.inputValue('#name'), 'first.choice');
  });

  it("calls the name the person's own if they then press Hold", async (t) => {
    const { page, reaches, text } = await signUpUnanswered(t, 'Holder');
    await page.click('#hold');
    await reaches('created');
    assert.match(await text('#verdict'), /^Welcome, holder!/);
  });

  it("calls the name the person's own if they then type it again, or reload", async (t) => {
    const typist = await signUpUnanswered(t, 'typist');
    await typist.enter('Typist ', 'created');

    const reloader = await signUpUnanswered(t, 'reloader');
    await reloader.page.reload();
    await reloader.settles('created');
    assert.equal(await reloader.page.inputValue('#name'), 'reloader');
  });

  it("calls somebody else's name taken, although the reply to its sign-up was lost", async (t) => {
    const { enter, offers } = await signUpUnanswered(t, 'maria');
    await enter('Maria', 'taken');
    assert.equal((await offers()).length, 4);
  });

  it('calls a name taken that was first tried while the database was down', async (t) => {
    const relay = await startRelay(t);
    const { page, enter, reaches, text, offers } = await open(t, { databaseUrl: url(relay.folder), mirror: false });
    relay.cut();
    await page.keyboard.type('maria\n');
    await reaches('failed');
    assert.match(await text('#verdict'), /^Could not sign you up/);
    await relay.open();
    await enter('maria', 'taken');
    assert.equal((await offers()).length, 4);
  });

  it('does not deny a hold whose reply was lost, and finds it at the next check', async (t) => {
    const { page, enter, reaches, text } = await open(t);
    await page.route('**/api/hold', loseReply, { times: 1 });
    await enter('lost.hold', 'available');
    await page.click('#hold');
    await reaches('failed');
    assert.match(await text('#verdict'), /may be held for you/);
    await enter('Lost.hold', 'kept');
  });

  it('says so if the database has nothing to hold names with, and still signs up', async (t) => {
    const { url: plainUrl } = await createOldDatabase('no_holds', '1.1');
    const { page, enter, reaches, text } = await open(t, { databaseUrl: plainUrl(), mirror: false });
    await enter('plain', 'available');
    await page.click('#hold');
    await reaches('failed');
    assert.equal(await text('#verdict'), 'This server cannot hold names.');
    await page.click('#submit');
    await reaches('created');
  });

  it('cancels a sign-up that waits behind a table lock, in the database too', async (t) => {
    t.mock.method(console, 'error', () => {});
    const { page, enter, reaches, text } = await open(t);
    await enter('locked.out', 'available');
    const waiting = await whileLocked('SHARE', async () => {
      await page.click('#submit');
      await reaches('failed');
    });
    assert.deepEqual([waiting, await rowsOf('locked.out')], [0, 0]);
    assert.match(await text('#verdict'), /^Could not sign you up/);
    await page.click('#submit');
    await reaches('created');
  });

  it('counts down the wait after too many sign-ups, and ends it', async (t) => {
    const { page, reaches, settles, text } = await open(t);
    const tooMany = { status: 429, headers: { 'Retry-After': '59' }, json: {} };
    await page.route('**/api/signup', (route) => route.fulfill(tooMany), { times: 1 });
    await page.keyboard.type('patient\n');
    await reaches('failed');
    const spoken = await text('[role=status]');
    assert.match(spoken, /Try again in 59 seconds/);

    await page.clock.runFor(58_000);
    assert.match(await text('#feedback'), /Try again in 1 second\./);
    assert.equal(await text('[role=status]'), spoken, 'a screen reader would speak every second');
    await page.clock.runFor(1000);
    await settles('available');
    assert.doesNotMatch(await text('#feedback'), /Try again/);
  });

  it('counts down the wait after too many checks, checks again then, and still signs up', async (t) => {
    const { api, page, enter, checks, reaches, text } = await open(t, { checksPerMinute: 1 });
    await api.check('maria');
    const [response] = await Promise.all([page.waitForResponse('**/api/check?*'), enter('after.429', 'unknown')]);
    assert.match(await text('#verdict'), /^Too many requests.*You can still sign up/s);
    await page.clock.runFor(response.headers()['retry-after'] * 1000 - 1);
    assert.match(await text('#feedback'), /Checking again in 1 second\./);
    assert.equal((await checks()).length, 1);
    await page.clock.runFor(1);
    assert.equal((await checks()).length, 2);
    await page.click('#submit');
    await reaches('created');
  });

  it('checks again when the network comes back', async (t) => {
    const { page, enter, settles } = await open(t);
    await page.context().setOffline(true);
    try {
      await enter('tunnel', 'unknown');
    } finally {
      await page.context().setOffline(false);
    }
    await page.waitForFunction(() => navigator.onLine);
    await settles('available');
  });
});
