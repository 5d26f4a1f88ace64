// Checks that are in flight together.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { bareDatabase, countingPool, newDatabase, USERS, waitUntil } from './databases.js';

const MEMBERS = `
  CREATE TABLE members (team int, name text, UNIQUE (team, name)) PARTITION BY LIST (team);
  CREATE TABLE members1 PARTITION OF members FOR VALUES IN (1);
  CREATE TABLE members2 PARTITION OF members DEFAULT;
  INSERT INTO members VALUES (1, 'alice'); SELECT namecheck_watch('members', 'name');`;

const outcomes = async (checks) => (await Promise.allSettled(checks)).map(({ value, reason }) => value?.reason ?? reason.code);

test('share one query, and get the answers that they would get alone', async (t) => {
  const db = await newDatabase(t, `${USERS} SELECT namecheck_set_rules(), username_hold('bob', 'one')`);
  await db.sql('SELECT namecheck_rebuild()');
  const pool = countingPool(db);
  const names = db.client({ pool });
  const options = [{}, { holder: 'one' }, {}, { holder: 'two' }, { language: 'de' }, {}, { currentName: 'alice' }];
  const checks = ['alice', 'bob', 'carol', 'al', '', 'NULL', '{"a\\', 'علی'].flatMap((name) => options.map((each) => [name, each]));

  const alone = [];
  for (const check of checks) alone.push(await names.check(...check));
  pool.queries = 0;
  assert.deepEqual(await Promise.all(checks.map((check) => names.check(...check))), alone);
  assert.equal(pool.queries, 1);

  const many = await Promise.all(Array.from({ length: 1000 }, (_, n) => names.check(n % 7 ? `user${n}` : 'alice')));
  assert(many.every(({ available }, n) => available === n % 7 > 0));
  assert.equal(pool.queries, 5);
});

test("the session's own holder and language serve those who give none", async (t) => {
  const db = await newDatabase(t, `${USERS} SELECT username_hold('bob', 'one')`);
  const pool = db.newPool({ max: 1 });
  await pool.query("SET namecheck.holder = one; SET namecheck.language = 'de'");
  const names = db.client({ pool });
  const [other, own] = await Promise.all([names.check('bob', { holder: 'two', language: 'en' }), names.check('bob')]);
  assert.equal(other.reason, 'held');
  assert.deepEqual([own.available, (await names.check('alice')).message], [true, 'Dieser Name ist bereits vergeben.']);
});

test('a lone check waits for no timer', async (t) => {
  const db = await newDatabase(t);
  const pool = countingPool(db);
  const names = db.client({ pool });
  await names.check('bob');
  pool.queries = 0;
  const verdict = names.check('bob');
  await new Promise(process.nextTick);
  assert.equal(pool.queries, 1);
  await verdict;
});

test("one caller's error reaches no other", async (t) => {
  const db = await newDatabase(t, MEMBERS);
  const names = db.client();
  const scopes = [{ team: 1 }, { team: 'x' }, {}, { team: 2 }, { team: 2 ** 40 }];
  assert.deepEqual(await outcomes(scopes.map((scope) => names.check('alice', { scope }))), [
    'taken',
    ...(await outcomes([names.check('alice', { scope: scopes[1] })])),
    '22023',
    'available',
    ...(await outcomes([names.check('alice', { scope: scopes[4] })])),
  ]);
});

test("nor does a character that the database's encoding lacks", async (t) => {
  const db = await bareDatabase(t, undefined, "TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'");
  await db.sql(`CREATE EXTENSION namecheck; ${USERS}`);
  const names = db.client();
  assert.deepEqual(await outcomes(['alice', 'علی', 'josé'].map((name) => names.check(name))), ['taken', '22P05', 'available']);
});

test('checks behind a lock hold up no later ones, and their timeout reaches no other', async (t) => {
  const db = await newDatabase(t, MEMBERS);
  const [names, hasty] = [db.client(), db.client({ pool: db.newPool({ statement_timeout: 1000 }) })];
  const [locked, open] = [{ scope: { team: 1 } }, { scope: { team: 2 } }];
  for (const each of [names, hasty]) await each.check('alice', open);
  const locker = await db.connect();
  await locker.query('BEGIN; LOCK members1');

  const blocked = [];
  while (blocked.length < 3) {
    blocked.push(names.check('alice', locked));
    await waitUntil(async () => (await db.waitingBackends()) === blocked.length);
  }
  assert((await names.check('alice', open)).available);
  assert.deepEqual(await outcomes([hasty.check('alice', locked), hasty.check('alice', open)]), ['57014', 'available']);
  await locker.query('COMMIT');
  assert.deepEqual(await outcomes(blocked), ['taken', 'taken', 'taken']);
});

for (const version of ['1.0', '1.1']) {
  test(`the catalog of ${version}`, async (t) => {
    const db = await bareDatabase(t);
    await db.sql(`CREATE EXTENSION namecheck VERSION '${version}'; CREATE TABLE users (name text UNIQUE);
      INSERT INTO users VALUES ('alice')`);
    await db.sql("SELECT namecheck_watch('users', 'name')");
    const names = db.client();
    assert.deepEqual(await outcomes(['alice', 'bob'].map((name) => names.check(name))), ['taken', 'available']);
  });
}
