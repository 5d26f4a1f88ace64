import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';
import { createDatabase, launchBrowser, serve } from './support.js';

const COULD_NOT_CHECK = 'Could not check that name.\nYou can still sign up.';
const { sql, url } = await createDatabase('page', ['maria', 'joe']);
let browser;

/** Opens the page with its clock stopped, so that a pause lasts exactly as long as the test says. */
async function open(t, { viewport, prepare, ...serverOptions } = {}) {
  const api = await serve(t, url(), serverOptions);
  const page = await browser.newPage({ viewport });
  const errors = [];
  page.on('pageerror', (error) => errors.push(error));
  t.after(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });

  // Noted in the page as they are made, so "no request" needs no waiting.
  await page.addInitScript(() => {
    const realFetch = window.fetch;
    window.checks = [];
    window.fetch = (address, init) => {
      if (address.pathname === '/api/check') window.checks.push(address.searchParams.get('name'));
      return realFetch(address, init);
    };
  });
  await prepare?.(page);
  await page.clock.install({ time: 0 });
  await page.goto(api.origin);
  await page.locator('#submit:enabled').waitFor();
  await page.clock.pauseAt(3_600_000);

  const reaches = (status) => page.locator(`form[data-status=${status}]`).waitFor();
  return {
    api,
    page,
    reaches,
    checks: () => page.evaluate(() => window.checks),
    status: () => page.getAttribute('form', 'data-status'),
    text: (selector) => page.textContent(selector),
    icons: () => page.$$eval('.icon use', (all) => all.filter((use) => use.checkVisibility()).map((use) => use.classList[0])),
    async enter(name, status) {
      await page.fill('#name', name);
      await page.clock.runFor(250);
      await reaches(status);
    },
  };
}

describe('the page', () => {
  before(async () => {
    browser = await launchBrowser();
  });
  after(() => browser.close());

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
    await page.clock.resume();
    await page.waitForFunction(() => window.deliver);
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

  it('sends no request until IME composition ends', async (t) => {
    const { page, checks, status, reaches } = await open(t);
    const ime = await page.context().newCDPSession(page);
    await page.keyboard.type('abc');
    for (const text of ['k', 'ka', 'kana']) {
      await ime.send('Input.imeSetComposition', { text, selectionStart: text.length, selectionEnd: text.length });
      await page.clock.runFor(1000);
    }
    assert.deepEqual([await checks(), await status()], [[], 'idle']);
    await ime.send('Input.insertText', { text: 'kana' });
    await page.clock.runFor(250);
    await reaches('available');
    assert.deepEqual(await checks(), ['abckana']);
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

  it('says "could not check" after a 429, and still signs up', async (t) => {
    const { api, page, enter, reaches } = await open(t, { checksPerMinute: 1 });
    await api.check('maria');
    const [response] = await Promise.all([page.waitForResponse('**/api/check?*'), enter('after.429', 'unknown')]);
    assert.equal(response.status(), 429);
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

  it('leaves the rules to the server when it cannot load or read them', async (t) => {
    for (const answer of [(route) => route.abort(), (route) => route.fulfill({ json: { version: 2 } })]) {
      const { enter, checks } = await open(t, { prepare: (page) => page.route('**/api/rules', answer) });
      await enter('a!b', 'invalid');
      assert.deepEqual(await checks(), ['a!b']);
    }
  });

  it('says how a name with spaces and capitals will be saved', async (t) => {
    const { enter, text } = await open(t);
    await enter(' Quillfox ', 'available');
    assert.equal(await text('#verdict'), 'That name is available.\nIt will be saved as quillfox.');
  });

  it('shows each verdict by icon, words and layer, and counts what it cost', async (t) => {
    const { page, enter, icons, text } = await open(t, { takenCacheMs: 60_000 });
    for (const [name, status, icon, message, layer] of [
      ['a b', 'invalid', 'warning', 'A name cannot contain spaces. Use a-z, 0-9, ".", "_" or "-".', 'Browser rules'],
      ['maria', 'taken', 'cross', 'That name is taken. Suggestions follow the field.', 'Index'],
      ['quillfox', 'available', 'tick', 'That name is available.', 'Bloom filter'],
      ['maria', 'taken', 'cross', 'That name is taken. Suggestions follow the field.', 'Server cache'],
      ['admin', 'taken', 'cross', 'That name is reserved.', 'Database rules'],
    ]) {
      await enter(name, status);
      assert.deepEqual(await icons(), [icon]);
      assert.equal((await page.getByRole('status').textContent()).trim(), message);
      assert.equal(await page.getAttribute('#name', 'aria-invalid'), String(status !== 'available'));
      assert.match(await text('li[aria-current=true]'), new RegExp(`^${layer} .+ ms`));
    }
    assert.deepEqual(await Promise.all(['#requests', '#lookups'].map(text)), ['4', '1']);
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
    assert.equal((await sql('SELECT FROM users WHERE username = $1', [suggestion])).length, 1);
  });

  it('fits a phone, even with the longest names', async (t) => {
    const name = 'w'.repeat(30);
    await sql('INSERT INTO users (username) VALUES ($1)', [name]);
    const { page, enter } = await open(t, { viewport: { width: 320, height: 568 } });
    await enter(name, 'taken');
    const sticksOut = (all) => all.filter((node) => node.getBoundingClientRect().right > 320).map((node) => node.outerHTML);
    assert.deepEqual(await page.$$eval('body *', sticksOut), []);
  });

  it('keeps markup in a name as text', async (t) => {
    const name = '<img src=x onerror=alert(1)>';
    await sql("SELECT namecheck_set_rules(max_length => 60, alphabet => 'a-z0-9<>=()', separators => ' ')");
    t.after(() => sql('SELECT namecheck_set_rules()'));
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
    await enter(name, 'taken');
    await assertText('#suggestions');
  });
});
