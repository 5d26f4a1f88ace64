// The client without a mirror.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { Namecheck } from 'namecheck';
import pg from 'pg';

import { bareDatabase, newDatabase, USERS, waitUntil } from './databases.js';
import { EVERY_POLICY } from './refusals.js';

const TAKEN = { available: false, reason: 'taken', message: 'That name is taken.', decidedBy: 'index', details: {} };

test('checks, suggestions and normalizing', async (t) => {
  const db = await newDatabase(t, `${USERS} SELECT namecheck_set_rules()`);
  await db.sql('SELECT namecheck_rebuild()');
  const names = db.client();
  await names.ready();

  const free = { available: true, reason: 'available', message: 'That name is available.', decidedBy: 'filter', details: {} };
  assert.deepEqual(await names.check('bob'), free);
  assert.deepEqual(await names.check('alice'), TAKEN);
  assert((await names.check('alice', { currentName: 'alice' })).available);
  assert.equal((await names.check('')).reason, 'too_short');
  assert.equal((await names.check("x'); --$1")).reason, 'bad_character');
  assert.equal(names.certainlyAvailable('bob'), false);
  assert.equal(await names.normalize(' Bob\n'), 'bob');

  const suggestions = await names.suggest('alice', { count: 3 });
  assert.equal(new Set(suggestions).size, 3);
  for (const name of suggestions) assert((await names.check(name)).available);
  assert.equal(names.stats().state, 'off');
});

test('holds', async (t) => {
  const db = await newDatabase(t);
  const names = db.client({ pool: db.newPool({ max: 1 }) });

  assert((await names.hold('bob', 'one', { duration: '1 hour' })).available);
  assert.equal((await names.hold('Bob', 'two')).reason, 'held');
  assert((await names.check('bob', { holder: 'one' })).available);
  assert.equal((await names.check('bob')).reason, 'held', 'the holder stayed in the session');
  assert.equal(await names.release('bob', 'two'), false);
  assert.equal(await names.release('bob', 'one'), true);

  assert((await names.hold('carol', 'one', { duration: 50.5 })).available);
  await waitUntil(async () => (await names.check('carol')).available);
});

test('scopes and namespaces', async (t) => {
  const db = await newDatabase(
    t,
    `CREATE TABLE members (team bigint, name text, UNIQUE (team, name));
     INSERT INTO members VALUES (9007199254740993, 'alice');
     SELECT namecheck_watch('members', 'name', 'teams')`,
  );
  const names = db.client({ namespace: 'teams' });
  const scope = { team: 9007199254740993n };

  assert.deepEqual(await names.check('alice', { scope }), TAKEN);
  assert((await names.check('alice', { scope: { team: 9007199254740992n } })).available);
  assert((await names.hold('bob', 'one', { scope })).available);
  assert(await names.release('bob', 'one', { scope }));
  assert.equal((await names.suggest('alice', { scope })).length, 5);
  await assert.rejects(names.check('alice'), { code: '22023' });
  for (const wrong of [{ team: undefined }, { team: NaN }, [1], new Map(), 'team']) {
    await assert.rejects(names.check('alice', { scope: wrong }), { name: 'TypeError', message: /^scope/ });
  }
});

test('names that PostgreSQL cannot hold', async (t) => {
  const db = await newDatabase(t);
  const names = await db.mirror();

  for (const [name, code] of Object.entries({ 'a\0b': 'U+0000', 'a\ud800': 'U+D800', '\udfff': 'U+DFFF' })) {
    const verdict = await names.check(name);
    assert.equal(verdict.reason, 'bad_character');
    assert(verdict.message.includes(code));
    assert.deepEqual(await names.hold(name, 'one'), verdict);
    assert.equal(names.certainlyAvailable(name), false);
    assert.equal(await names.release(name, 'one'), false);
    assert.deepEqual(await names.suggest(name), []);
    assert.equal(await names.normalize(name), name);
    await assert.rejects(names.hold('bob', name), /holder/);
  }
  assert((await names.check('a😀')).available);
  for (const name of [undefined, null, 7, ['bob'], Buffer.from('bob')]) {
    await assert.rejects(names.check(name), { name: 'TypeError', message: /the name must be a string/ });
  }
});

test('a bad option is named', async (t) => {
  const db = await newDatabase(t);
  const options = [
    { maxLagMs: 0 },
    { maxLagMs: NaN },
    { maxLagMs: '1000' },
    { maxLag: 1 },
    { maxMemoryBytes: -1 },
    { takenBytes: -1 },
    { language: 7 },
    { mirror: 'false' },
    { prepare: 1 },
    { predicate: /x/ },
    { namespace: null },
  ];
  for (const option of options) assert.throws(() => new Namecheck(db.pool, option), RegExp(Object.keys(option)[0]));
  for (const pool of [undefined, 'postgresql:///', new pg.Client()]) assert.throws(() => new Namecheck(pool), /Pool/);
  await assert.rejects(db.client().check('bob', { current_name: 'bob' }), /no option "current_name"/);
  await assert.rejects(db.client().suggest('bob', { count: '3' }), /count/);
});

test("the extension's schema is found, and followed", async (t) => {
  const db = await bareDatabase(t);
  const names = db.client();
  await assert.rejects(names.check('bob'), /CREATE EXTENSION/);

  const schema = '"Odd ""$1"" schema"';
  await db.sql(`
    CREATE SCHEMA ${schema}; CREATE EXTENSION namecheck SCHEMA ${schema};
    CREATE TABLE users (name text UNIQUE); SELECT ${schema}.namecheck_watch('users', 'name')`);
  assert((await names.check('bob')).available);

  await db.sql(`ALTER SCHEMA ${schema} RENAME TO moved`);
  for (const verdict of await Promise.all([names.check('bob'), names.check('carol')])) assert(verdict.available);
});

test('prepared statements, which clients share, and which follow the extension', async (t) => {
  const db = await newDatabase(t);
  const pool = db.newPool({ max: 1 });
  const clients = [db.client({ pool, prepare: true }), db.client({ pool, prepare: true })];
  for (const names of clients) assert.deepEqual(await names.check('alice'), TAKEN);
  assert.equal((await pool.query('TABLE pg_prepared_statements')).rowCount, 1);

  await db.sql('ALTER SCHEMA public RENAME TO moved');
  for (const names of clients) assert.deepEqual(await names.check('alice'), TAKEN);
});

test('with a mirror and no pooler they are the default, until a session loses one', async (t) => {
  const db = await newDatabase(t);
  for (const prepare of [undefined, false]) {
    const pool = db.newPool({ max: 1 });
    const names = await db.mirror({ pool, prepare, takenBytes: 0, maxLagMs: 600_000 });
    const hasPrepared = async () => (await pool.query('TABLE pg_prepared_statements')).rowCount > 0;
    assert.deepEqual([await names.check('alice'), await hasPrepared()], [TAKEN, prepare !== false]);
    await pool.query('DISCARD ALL');
    assert.deepEqual([await names.check('alice'), await hasPrepared()], [TAKEN, false]);
  }
});

test('nothing is cached', async (t) => {
  const db = await newDatabase(t);
  const names = db.client({ maxLagMs: 600_000 });
  assert.deepEqual(await names.check('alice'), TAKEN);
  await db.sql('DELETE FROM users');
  assert((await names.check('alice')).available);
  assert.equal(names.stats().localShare, 0);
});

test("details, without a moderator's", async (t) => {
  const db = await newDatabase(t, USERS + EVERY_POLICY);
  const names = db.client();
  const expected = { al: { limit: 3 }, 'bo!b': { character: '!', position: 3 }, xnbob: { constraint: 'no_xn' }, admin: {}, a1ice: {} };
  for (const [name, details] of Object.entries(expected)) {
    assert.deepEqual((await names.check(name)).details, details);
    assert.deepEqual((await names.hold(name, 'two')).details, details);
  }
  const { until, ...rest } = (await names.hold('bob', 'two')).details;
  assert(Date.parse(until) > Date.now());
  assert.deepEqual(rest, {});
});

test('a language lasts for its call', async (t) => {
  const db = await newDatabase(t, `${USERS} SELECT namecheck_set_rules()`);
  const pool = db.newPool({ max: 1 });
  const [names, german] = [db.client({ pool }), db.client({ pool, language: 'de' })];
  const vergeben = 'Dieser Name ist bereits vergeben.';

  assert.equal((await names.check('alice', { language: 'sv,de;q=0.8' })).message, vergeben);
  assert.equal((await names.hold('alice', 'one', { language: 'de' })).message, vergeben);
  assert((await names.suggest('Jörg', { language: 'de' })).includes('joerg'));
  assert.equal((await german.check('alice')).message, vergeben);
  assert.deepEqual(await german.check('alice', { language: 'en' }), TAKEN);
  assert.deepEqual(await names.check('alice'), TAKEN);
});
