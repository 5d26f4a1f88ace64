// The page in a browser, while a name is typed.

import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { usePages } from './browser.js';
import { STEADY_MIRROR, createDatabase, startRelay, until } from './support.js';

const COULD_NOT_CHECK = 'Could not check that name.\nYou can still sign up.';
const TOO_SIMILAR = 'That name looks too much like one that is in use. Choose another.';
const { sql, url } = await createDatabase('page', ['maria', 'joe']);

describe('checking a name', () => {
  const open = usePages(url());

  it('sends one request for eight quick keys, 250 ms after the last', async (t) => {
    const { page, checks, reaches, text } = await open(t);
    for (const key of 'quillfox') {
      await page.keyboard.press(key);
      await page.clock.runFor(249);
    }
    assert.deepEqual(await checks(), []);
    await page.clock.runFor(1);
    assert.deepEqual(await checks(), ['quillfox']);
    await reaches('available');
    assert.deepEqual(await Promise.all(['#keystrokes', '#requests', '#lookups'].map(text)), ['8', '1', '0']);
  });

  it('aborts a slow old request, and keeps the new answer', async (t) => {
    const { page, enter, status } = await open(t);
    await page.route('**/api/check?name=joe', () => {});
    await Promise.all([page.waitForRequest('**/api/check?name=joe'), enter('joe', 'checking')]);
    const [aborted] = await Promise.all([page.waitForEvent('requestfailed'), enter('joel', 'available')]);
    assert.match(aborted.url(), /name=joe$/);
    await page.clock.runFor(10_000);
    assert.equal(await status(), 'available');
  });

  it('ignores an old answer that arrives in spite of the abort', async (t) => {
    const { page, enter, status } = await open(t);
    await page.evaluate(() => {
      const realFetch = window.fetch;
      window.fetch = async (address) => {
        window.fetch = realFetch;
        const body = await (await realFetch(address)).json();
        return new Promise((resolve) => (window.deliver = () => resolve({ ok: true, json: async () => body })));
      };
    });
    await enter('joe', 'checking');
    await enter('joel', 'available');
    await until(() => page.evaluate(() => Boolean(window.deliver)));
    await page.evaluate(() => window.deliver());
    assert.equal(await status(), 'available');
  });

  it('removes the tick as soon as the name is edited', async (t) => {
    const { page, enter, icons, text } = await open(t);
    await enter('quillfox', 'available');
    assert.deepEqual(await icons(), ['tick']);
    await page.keyboard.press('Backspace');
    assert.deepEqual(await icons(), ['spinner']);
    assert.equal(await text('#verdict'), '');
  });

  it('checks a word that the keyboard is still composing, and leaves the composition alone', async (t) => {
    const { page, compose, commit, checks, reaches, status, history } = await open(t);
    await compose('spam', 250);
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
    assert.deepEqual([await checks(), await status(), await history()], [['spam', 'maria', 'mariam'], 'available', []]);
  });

  it('finds no fault with an unfinished syllable until composing ends', async (t) => {
    const { page, compose, commit, checks, reaches, history } = await open(t);
    for (const text of ['k', "ni'hao", 'ㅎ', '하', '한']) await compose(text, 1000);
    assert.deepEqual([await checks(), await history()], [[], ['waiting', 'idle']]);
    await commit('한');
    await reaches('invalid');

    await page.route('**/api/rules', (route) => route.abort());
    await page.route('**/api/check?*', (route) => route.fulfill({ json: { available: false, reason: 'taken' } }));
    await page.reload();
    await compose('하', 250);
    await reaches('idle');
    assert.deepEqual([await checks(), await history()], [['하'], ['waiting', 'checking', 'idle']]);
    await commit('하');
    await page.clock.runFor(250);
    await reaches('taken');
  });

  for (const [name, failure, answer] of [
    ['after.500', 'a 500', (route) => route.fulfill({ status: 500, json: { available: false } })],
    ['after.offline', 'no network', (route) => route.abort('internetdisconnected')],
    ['after.portal', 'a 200 that is no verdict', (route) => route.fulfill({ json: { login: 'required' } })],
  ]) {
    it(`says "could not check" after ${failure}, and still signs up`, async (t) => {
      const { page, enter, reaches, text } = await open(t);
      await page.route('**/api/check?*', answer);
      await enter(name, 'unknown');
      assert.equal(await text('#verdict'), COULD_NOT_CHECK);
      await page.click('#submit');
      await reaches('created');
    });
  }

  it('says how long to wait after a 429, checks again then, and still signs up', async (t) => {
    const { api, page, enter, checks, reaches, text } = await open(t, { checksPerMinute: 1 });
    await api.check('maria');
    const [response] = await Promise.all([page.waitForResponse('**/api/check?*'), enter('after.429', 'unknown')]);
    const seconds = response.headers()['retry-after'];
    assert.equal(await text('#verdict'), `Too many requests.\nChecking again in ${seconds} seconds. You can still sign up.`);
    await page.clock.runFor(seconds * 1000 - 1);
    assert.equal((await checks()).length, 1);
    await page.clock.runFor(1);
    assert.equal((await checks()).length, 2);
    await page.click('#submit');
    await reaches('created');
  });

  it('says "could not check" when no answer comes', async (t) => {
    const { page, enter, reaches, text } = await open(t);
    await page.route('**/api/check?*', () => {});
    await enter('quillfox', 'checking');
    await page.clock.runFor(5000);
    await reaches('unknown');
    assert.equal(await text('#verdict'), COULD_NOT_CHECK);
  });

  it('applies the rules with no request, and lets an unfinished name wait for the pause', async (t) => {
    const { page, checks, status, text } = await open(t);
    for (const [name, atOnce, message] of [
      ['a!b', 'invalid', /cannot contain "!"/],
      ['!', 'invalid', /Use a-z, 0-9/],
      ['ad\u200bmin', 'invalid', /invisible character U\+200B/],
      ['a'.repeat(31), 'invalid', /at most 30/],
      ['jo', 'waiting', /at least 3/],
      ['jo_', 'waiting', /./],
    ]) {
      await page.fill('#name', name);
      assert.equal(await status(), atOnce, name);
      await page.clock.runFor(250);
      assert.equal(await status(), 'invalid', name);
      assert.match(await text('#verdict'), message);
    }
    assert.deepEqual(await checks(), []);
  });

  it('refuses a look-alike at once, and has the server name it after the pause', async (t) => {
    const { page, checks, status, text } = await open(t);
    await page.fill('#name', '\u0430dmin');
    assert.equal(await status(), 'invalid');
    assert.match(await text('#verdict'), /U\+0430/);
    await page.clock.runFor(250);
    await page.locator('#verdict', { hasText: 'which only looks like "a"' }).waitFor();
    assert.deepEqual(await checks(), ['\u0430dmin']);
  });

  it('says what to do about another script, an emoji and an invisible character', async (t) => {
    const { page, enter, reaches, text } = await open(t);
    await enter('😀', 'invalid');
    assert.match(await text('#verdict'), /cannot contain "😀".* Use a-z, 0-9/);
    for (const [typed, advice, button, name] of [
      ['мария', /Use a-z, 0-9/, 'mariya', 'mariya'],
      ['\u200bquill\u200bfox\u00ad', /Type the name again/, 'Remove it for me', 'quillfox'],
      ['\u200b', /Type the name again/, 'Remove it for me', ''],
    ]) {
      await enter(typed, 'invalid');
      assert.match(await text('#verdict'), advice);
      await page.getByRole('button', { name: button, exact: true }).click();
      await page.clock.runFor(1);
      await reaches(name ? 'available' : 'idle');
      assert.equal(await page.inputValue('#name'), name);
    }
  });

  it('offers no name that was taken since the verdict was cached', async (t) => {
    const { api, page, enter, text } = await open(t, { takenCacheMs: 60_000 });
    const offered = () => page.locator('#suggestions button').allTextContents();
    await enter('joe', 'taken');
    const gone = await offered();
    for (const name of gone) await api.signUp(name);
    await enter('joe', 'taken');
    assert.match(await text('li[aria-current=true]'), /^Server cache/);
    assert.deepEqual((await offered()).map((name) => gone.includes(name)), [false, false, false, false]);
  });

  it('catches up when the database was down as the page loaded', async (t) => {
    const relay = await startRelay(t);
    relay.cut();
    const { page, enter, text } = await open(t, { databaseUrl: url(relay.folder), hasRules: false, awaitMirror: false });
    await enter('NewName9', 'unknown');
    await relay.open();
    await enter('NewName98', 'available');
    assert.equal(await text('#verdict'), 'That name is available.\nIt will be saved as newname98.');
    await page.locator('#hint', { hasText: '3 to 30 characters' }).waitFor();
    await enter('a!b', 'invalid');
    assert.match(await text('li[aria-current=true]'), /^Browser rules/);
  });

  it('leaves the rules to the server when it cannot load or read them', async (t) => {
    for (const answer of [(route) => route.abort(), (route) => route.fulfill({ json: { version: 2 } })]) {
      const { enter, checks } = await open(t, { rules: answer });
      await enter('a!b', 'invalid');
      assert.deepEqual(await checks(), ['a!b']);
    }
  });

  it('says how a name with spaces and capitals will be saved, and shows the filter if there is no mirror', async (t) => {
    const { enter, text } = await open(t, { mirror: false });
    await enter(' Quillfox ', 'available');
    assert.equal(await text('#verdict'), 'That name is available.\nIt will be saved as quillfox.');
    assert.match(await text('li[aria-current=true]'), /^Bloom filter/);
  });

  it('shows each verdict by icon, words and layer, and counts what it cost', async (t) => {
    const { page, enter, icons, text } = await open(t, { ...STEADY_MIRROR, takenCacheMs: 60_000 });
    for (const [name, status, icon, message, layer] of [
      ['a b', 'invalid', 'warning', 'A name cannot contain spaces. Use a-z, 0-9, ".", "_" or "-".', 'Browser rules'],
      ['maria', 'taken', 'cross', 'That name is taken. Suggestions follow the field.', 'Index'],
      ['quillfox', 'available', 'tick', 'That name is available.', 'Mirror'],
      ['maria', 'taken', 'cross', 'That name is taken. Suggestions follow the field.', 'Server cache'],
      ['admin', 'taken', 'cross', 'That name is reserved.\nChoose a different one.', 'Database rules'],
      ['sc4m', 'invalid', 'warning', 'That name has a word that is not allowed.\nChoose one without it.', 'Database rules'],
      ['rnaria', 'taken', 'cross', `${TOO_SIMILAR} Suggestions follow the field.`, 'Index'],
    ]) {
      await enter(name, status);
      assert.deepEqual(await icons(), [icon]);
      assert.equal((await page.getByRole('status').textContent()).trim(), message);
      assert.equal(await page.getAttribute('#name', 'aria-invalid'), String(status !== 'available'));
      assert.match(await text('li[aria-current=true]'), new RegExp(`^${layer} .+ ms`));
    }
    assert.deepEqual(await Promise.all(['#requests', '#lookups'].map(text)), ['6', '2']);
  });

  it('keeps markup in a name as text', async (t) => {
    const name = '<img src=x onerror=alert(1)>';
    await sql("SELECT namecheck_set_rules(max_length => 60, alphabet => 'a-z0-9<>=()', separators => ' ')");
    t.after(() => sql('SELECT namecheck_set_rules()'));
    await sql('INSERT INTO users (username) VALUES ($1)', [`${name}2`]);
    const { page, enter, reaches, text } = await open(t);
    const assertText = async (selector) => {
      assert((await text(selector)).includes(name), selector);
      assert.equal(await page.locator('img').count(), 0);
    };

    await enter(` ${name}`, 'available');
    await assertText('#verdict');
    await page.click('#submit');
    await reaches('created');
    await assertText('#verdict');
    await enter(`${name}2`, 'taken');
    await assertText('#suggestions');
  });
});
