// A name that became available more than the maximum lag ago is never called taken, nor the other way round.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { defer, newDatabase, waitUntil } from './databases.js';
import { answers, assertFreed, outlastLag, remembers, tamperingPool } from './mirrors.js';
import { Random } from './random.js';

const USERS = `
  CREATE TABLE users (name text, gone bool DEFAULT false, visits int DEFAULT 0);
  CREATE UNIQUE INDEX ON users (lower(name)) WHERE NOT gone;
  SELECT namecheck_watch('users', 'name');`;

/** Each frees the name that stands for "$". */
const WAYS = {
  deleted: "DELETE FROM users WHERE name = '$'",
  renamed: "UPDATE users SET name = 'new.$' WHERE name = '$'",
  nulled: "UPDATE users SET name = NULL WHERE name = '$'",
  softly: "UPDATE users SET gone = true WHERE name = '$'",
  merged: "MERGE INTO users USING (SELECT) one ON name = '$' WHEN MATCHED THEN DELETE",
  replica: "SET LOCAL session_replication_role = replica; DELETE FROM users WHERE name = '$'",
  bypassed: "ALTER TABLE users DISABLE TRIGGER ALL; DELETE FROM users WHERE name = '$'; SELECT namecheck_watch('users', 'name')",
  rewritten: "ALTER TABLE users ALTER name TYPE text USING replace(name, '$', 'other')",
  truncated: 'TRUNCATE users',
};

async function addRemembered(db, names, name) {
  await db.sql('INSERT INTO users VALUES ($1)', name);
  await remembers(names, name);
}

test('every way to free a name', async (t) => {
  const db = await newDatabase(t, USERS);
  const names = await db.mirror();
  for (const [name, statement] of Object.entries(WAYS)) {
    await addRemembered(db, names, name);
    await remembers(names, name.toUpperCase());
    await db.sql(statement.replaceAll('$', name));
    await assertFreed(names, name);
    await assertFreed(names, name.toUpperCase());
  }
});

test('a taken name is remembered for longer than the lag, and through updates of other columns', async (t) => {
  const db = await newDatabase(t, USERS);
  const names = await db.mirror();
  await addRemembered(db, names, 'alice');
  await db.sql('UPDATE users SET visits = 1');
  await outlastLag();
  await answers(names);
  assert.equal(names.stats().remembered, 1);
  assert((await names.check('alice', { currentName: 'alice' })).available);
});

for (const prepare of ['', "PREPARE TRANSACTION 'taken'"]) {
  for (const end of ['COMMIT', 'ROLLBACK']) {
    test(`checks during ${prepare ? 'a prepared' : 'an open'} transaction that ends in ${end}`, async (t) => {
      const db = await newDatabase(t, USERS);
      const names = await db.mirror();
      for (const name of ['deleted', 'renamed', 'softly']) await addRemembered(db, names, name);

      const writer = await db.connect();
      const changes = ['deleted', 'renamed', 'softly'].map((name) => WAYS[name].replaceAll('$', name));
      await writer.query(`BEGIN; ${changes.join(';')}; ${prepare}`);
      // By now polls have passed the ring's entries, and will not bring them again.
      await outlastLag();
      await answers(names);
      const [before, after] = [['deleted', 'renamed', 'softly'], ['new.renamed']];
      for (const name of [...before, ...after]) await names.check(name);
      await writer.query(prepare ? `${end} PREPARED 'taken'` : end);

      for (const name of end === 'COMMIT' ? before : after) await assertFreed(names, name);
      for (const name of end === 'COMMIT' ? after : before) await remembers(names, name);
    });
  }
}

test('a reply that a poll has overtaken is not remembered', async (t) => {
  const db = await newDatabase(t, `${USERS} INSERT INTO users VALUES ('alice')`);
  const pool = tamperingPool(db, 'poll');
  const names = await db.mirror({ pool });

  const { query } = pool;
  pool.query = async (statement) => {
    pool.query = query;
    const result = await query(statement);
    await db.sql('DELETE FROM users');
    await outlastLag();
    await answers(names);
    return result;
  };
  assert.equal((await names.check('alice')).reason, 'taken');
  await assertFreed(names, 'alice');
});

test('nothing is remembered while polls fail', async (t) => {
  const db = await newDatabase(t, USERS);
  const pool = tamperingPool(db, 'poll');
  const names = await db.mirror({ pool });
  await addRemembered(db, names, 'alice');

  pool.change = () => Promise.reject(new Error('the network is down'));
  await db.sql('DELETE FROM users');
  await outlastLag();
  assert((await names.check('alice')).available);
  pool.change = null;
  await assertFreed(names, 'alice');
});

test('the memory for taken names is bounded, and can be none', async (t) => {
  const db = await newDatabase(t, `${USERS} INSERT INTO users SELECT 'user' || n FROM generate_series(0, 9999) n`);
  for (const takenBytes of [0, 16_384]) {
    const names = await db.mirror({ takenBytes, maxLagMs: 600_000 });
    const verdicts = await Promise.all(Array.from({ length: 10_000 }, (_, n) => names.check(`user${n}`)));
    assert(verdicts.every(({ reason }) => reason === 'taken'));
    const { remembered } = names.stats();
    assert(takenBytes / 32 <= remembered && remembered <= takenBytes / 8, `it remembers ${remembered}`);
  }
});

test("a mirror knows of its own client's holds at once", async (t) => {
  const db = await newDatabase(
    t,
    `${USERS} CREATE INDEX ON users (username_lookalike_key(name)) WHERE NOT gone; SELECT namecheck_set_option('lookalikes', 'on')`,
  );
  const names = await db.mirror({ maxLagMs: 600_000 });
  for (const name of ['bob', 'BOB', 'b0b']) assert(names.certainlyAvailable(name));
  await names.hold('bob', 'one');

  const verdicts = await Promise.all(['bob', 'BOB', 'b0b'].map((name) => names.check(name)));
  assert.deepEqual(verdicts.map(({ reason }) => reason), ['held', 'held', 'too_similar']);
  assert((await names.check('bob', { holder: 'one' })).available);
  await names.release('bob', 'one');
  assert((await names.check('bob')).available);
  assert(names.certainlyAvailable('carol'));
});

test('random writes, while the same names are checked', async (t) => {
  const db = await newDatabase(
    t,
    `CREATE TABLE users (team int, name text, gone bool DEFAULT false);
     CREATE UNIQUE INDEX ON users (team, lower(name)) WHERE NOT gone; SELECT namecheck_watch('users', 'name')`,
  );
  const [names, direct] = [await db.mirror(), db.client()];
  const random = new Random(1);
  const stems = ['ali', 'علی', 'иван', 'çağ'];
  const anyName = () => random.pick(stems) + random.below(6);
  const everyCheck = [1, 2].flatMap((team) =>
    stems.flatMap((stem) => Array.from({ length: 8 }, (_, n) => [stem + n, { scope: { team } }])),
  );

  function anyWrite() {
    const [name, team] = [anyName(), 1 + random.below(2)];
    const where = `WHERE team = ${team} AND name = '${name}'`;
    return random.pick([
      ...Array(4).fill(`INSERT INTO users VALUES (${team}, '${name}')`),
      `DELETE FROM users ${where}`,
      `UPDATE users SET name = '${anyName()}' ${where}`,
      `UPDATE users SET team = 3 - team ${where}`,
      `UPDATE users SET gone = NOT gone ${where}`,
    ]);
  }

  const writer = await db.connect();
  async function transact() {
    await writer.query('BEGIN');
    for (let writes = 0; writes < 6; writes++) {
      await writer.query('SAVEPOINT one');
      const isKept = await writer.query(anyWrite()).then(() => random.below(6) > 0, () => false);
      if (!isKept) await writer.query('ROLLBACK TO one');
    }
    const isPrepared = random.below(2) === 0;
    if (isPrepared) await writer.query("PREPARE TRANSACTION 'random'");
    if (random.below(4) === 0) await outlastLag();
    await writer.query(random.pick(['COMMIT', 'COMMIT', 'ROLLBACK']) + (isPrepared ? " PREPARED 'random'" : ''));
  }

  let isChecking = true;
  const checking = waitUntil(() => Promise.all(everyCheck.map((check) => names.check(...check))).then(() => !isChecking));
  defer(t, () => ((isChecking = false), checking));

  const layers = { mirror: 0, cache: 0 };
  for (let round = 0; round < 20; round++) {
    for (let transactions = 0; transactions < 3; transactions++) await transact();
    await outlastLag();
    await names.ready();
    const [actual, expected] = await Promise.all([names, direct].map((each) => Promise.all(everyCheck.map((check) => each.check(...check)))));
    assert.deepEqual(actual.map(({ reason }) => reason), expected.map(({ reason }) => reason), `in round ${round}`);
    for (const { decidedBy } of actual) layers[decidedBy]++;
  }
  assert(layers.mirror > 100 && layers.cache > 100, JSON.stringify(layers));
});
