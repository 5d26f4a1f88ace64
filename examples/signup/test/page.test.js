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

  it('says "could not check" when no answer comes', async (t) => {
    const { page, enter, reaches, text } = await open(t);
    await page.route('**/api/check?*', () => {});
    await enter('quillfox', 'checking');
    await page.clock.runFor(5000);
    await reaches('unknown');
    assert.equal(await text('#verdict'), COULD_NOT_CHECK);
  });

  it('says which rule a name breaks, and offers names that follow the rules', async (t) => {
    const { enter, text, offers } = await open(t);
    for (const [name, message, offer] of [
      ['john smith', /cannot contain spaces/, /^john_smith$/],
      ['a!b', /cannot contain "!"/, /^ab/],
      ['b..ob', /two of them/, /^b\.ob$/],
      ['a'.repeat(31), /at most 30/, /^a{30}$/],
      ['мария', /Use a-z, 0-9/, /^mariya$/],
      ['quill\u2800fox', /invisible character U\+2800/, /^quillfox$/],
      ['۱۲علی', /start with a letter/, /^علی۱۲$/],
      ['\u0430dmin', /which only looks like "a"/, /^$/],
      ['jo', /at least 3/, /^$/],
    ]) {
      await enter(name, 'invalid');
      assert.match(await text('#verdict'), message);
      assert.match((await offers())[0] ?? '', offer, name);
    }
  });

  it('follows a change of the rules that came after the page was loaded', async (t) => {
    const { page, enter } = await open(t, { mirror: false });
    await page.locator('#hint:not(:empty)').waitFor();
    await sql('SELECT namecheck_set_rules(min_length => 2)');
    t.after(() => sql('SELECT namecheck_set_rules()'));
    await enter('jo', 'available');
  });

  it('offers no name that has been taken since it was last offered', async (t) => {
    const { api, enter, offers } = await open(t, { mirror: false });
    await enter('joe', 'taken');
    const gone = await offers();
    for (const name of gone) await api.signUp(name);
    await enter('joe', 'taken');
    assert.deepEqual((await offers()).map((name) => gone.includes(name)), [false, false, false, false]);
  });

  it('catches up when the database was down as the page loaded', async (t) => {
    const relay = await startRelay(t);
    relay.cut();
    const { enter, text } = await open(t, { databaseUrl: url(relay.folder), awaitMirror: false });
    await enter('NewName9', 'unknown');
    await relay.open();
    await enter('NewName98', 'available');
    assert.equal(await text('#verdict'), 'That name is available.\nIt will be saved as newname98.');
    assert.equal(await text('#hint:not(:empty)'), '3 to 30 characters: a-z, 0-9, Persian letters, and .\u00a0_\u00a0-');
  });

  it('says how a name with spaces and capitals will be saved, and shows the filter if there is no mirror', async (t) => {
    const { enter, text } = await open(t, { mirror: false });
    await enter(' Quillfox ', 'available');
    assert.equal(await text('#verdict'), 'That name is available.\nIt will be saved as quillfox.');
    assert.match(await text('li[aria-current=true]'), /^Bloom filter/);
  });

  it('shows each verdict by icon, words and layer, and counts what it cost', async (t) => {
    const { page, enter, icons, text } = await open(t, STEADY_MIRROR);
    for (const [name, status, icon, message, layer] of [
      ['al', 'invalid', 'warning', 'Use at least 3 characters.', 'Mirror'],
      ['maria', 'taken', 'cross', 'That name is taken. Suggestions follow the field.', 'Index'],
      ['quillfox', 'available', 'tick', 'That name is available.', 'Mirror'],
      ['maria', 'taken', 'cross', 'That name is taken. Suggestions follow the field.', 'Taken names'],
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
    assert.deepEqual(await Promise.all(['#requests', '#lookups'].map(text)), ['7', '2']);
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
