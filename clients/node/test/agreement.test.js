// On a quiet database, a mirror gives the server's answers.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { countingPool, newDatabase } from './databases.js';
import { LISTED, Names, POLICIES } from './names.js';

const WATCH = "SELECT namecheck_watch('users', 'name');";
const LOWER = `CREATE TABLE users (name text); CREATE UNIQUE INDEX ON users (lower(name)); ${WATCH}`;
const UNIQUE = 'CREATE TABLE users (name text UNIQUE);';
const LOOKALIKES = "SELECT namecheck_set_option('lookalikes', 'on')";

const KEYS = {
  bare: UNIQUE + WATCH,
  varchar: `CREATE TABLE users (name varchar(12) UNIQUE); ${WATCH}`,
  lower: LOWER,
  'fold lower': `${UNIQUE} SELECT namecheck_watch('users', 'name', fold => 'lower')`,
  'fold upper': `${UNIQUE} SELECT namecheck_watch('users', 'name', fold => 'upper')`,
  citext: `CREATE EXTENSION citext; CREATE TABLE users (name citext UNIQUE); ${WATCH}`,
  partial: `CREATE TABLE users (name text, gone bool DEFAULT false);
    CREATE UNIQUE INDEX ON users (lower(name)) WHERE NOT gone; ${WATCH}`,
  'look-alike key': `${LOWER} CREATE INDEX ON users (username_lookalike_key(name)); ${LOOKALIKES}`,
  'skeleton without separators': `${LOWER} CREATE INDEX ON users (username_skeleton(name, '._-')); ${LOOKALIKES}`,
  'two tables': `${LOWER} CREATE TABLE teams (slug text UNIQUE); INSERT INTO teams VALUES ('Editors');
    SELECT namecheck_watch('teams', 'slug')`,
};

const KEPT = `SELECT username_hold('Kept', 'one'), username_hold('kept.two', 'two'), namecheck_grant('granted', 'three'),
  namecheck_grant('staff.x', 'one')`;

/** With so long a lag, a busy machine does not make the mirror pass names on. */
const PATIENT = { maxLagMs: 600_000 };

/**
 * Asserts that the verdicts are the server's, twice, as the first round makes the mirror remember taken names. Returns
 * the share that it answered in the second.
 */
async function compare(db, names, candidates, options = {}) {
  const checkAll = (client) => Promise.all(candidates.map((name) => client.check(name, options)));
  const expected = await checkAll(db.client({ pool: db.pool }));
  const [first, second] = [await checkAll(names), await checkAll(names)];
  for (const [n, name] of candidates.entries()) {
    for (const verdict of [first[n], second[n]]) {
      assert.deepEqual({ ...verdict, decidedBy: '' }, { ...expected[n], decidedBy: '' }, `${JSON.stringify(name)}: ${JSON.stringify([verdict, expected[n]])}`);
    }
  }
  return second.filter(({ decidedBy }) => decidedBy === 'mirror' || decidedBy === 'cache').length / candidates.length;
}

function assertAbove(share, least) {
  assert(share > least, `the mirror answered ${share}`);
}

async function load(db, taken) {
  await db.sql('INSERT INTO users SELECT unnest($1::text[])', taken);
  await db.sql('SELECT namecheck_rebuild()');
}

for (const [number, [key, setup]] of Object.entries(KEYS).entries()) {
  test(`a key that is ${key}`, async (t) => {
    const random = new Names(number + 1);
    const taken = random.words(400).map((word) => random.pick([word, word.toUpperCase(), word.replace(/[a-m]/, 'I')]));
    const db = await newDatabase(t, setup);
    await load(db, taken);

    for (const document of [{}, ...Object.values(POLICIES)]) {
      await db.sql('SELECT namecheck_apply($1)', { ...document, lookalikes: setup.includes(LOOKALIKES) });
      await db.sql(KEPT);
      const names = await db.mirror(PATIENT);
      const near = Array.from({ length: 1000 }, () => random.vary(random.pick(random.pick([taken, LISTED]))));
      const typed = ['', '.', '._-', 'abc', 'x'.repeat(5000), ...taken, ...LISTED, ...near];
      assertAbove(await compare(db, names, typed), 0.5);
      assertAbove(await compare(db, names, random.words(300)), key === 'fold upper' ? 0.8 : 0.95);
      for (const options of [{ language: 'fa' }, { holder: 'one' }, { currentName: taken[0] }, { currentName: 'admin' }]) {
        await compare(db, names, [...LISTED, ...taken.slice(0, 20), ...near.slice(0, 50)], options);
      }

      const normal = await db.value('SELECT array_agg(username_normalize(name)) FROM unnest($1::text[]) name', typed);
      assert.deepEqual(await Promise.all(typed.map((name) => names.normalize(name))), normal);
      const suggestions = await Promise.all([...taken.slice(0, 30), ...LISTED].map((name) => names.suggest(name, { count: 3 })));
      assert.deepEqual(await db.sql('SELECT name FROM unnest($1::text[]) name WHERE NOT username_available(name)', suggestions.flat()), []);
      await names.close();
    }
  });
}

test('a filter of several pieces and many probes', async (t) => {
  const random = new Names(99);
  const taken = random.words(5000);
  const db = await newDatabase(
    t,
    `${UNIQUE} SELECT namecheck_watch('users', 'name', capacity => 700000, false_positive_rate => 1e-6)`,
  );
  await load(db, taken);

  const names = await db.mirror(PATIENT);
  assert(names.stats().memoryBytes > 2 * 2 ** 20);
  assertAbove(await compare(db, names, [...taken, ...random.words(300)]), 0.999);
});

const UUID = 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11';

/** For each type: a scope that has names, another that has none, and other spellings, some of which are errors. */
const SCOPES = {
  int: [7, 8, ['7', ' 7', '07', '+7', 7.5, -7, 2 ** 40, 'x', true, null]],
  bigint: [9007199254740993n, 9007199254740992n, ['9007199254740993', 9007199254740992, 1e21, null]],
  text: ['شرکت', 'acme', ['شرکت ', 'ACME', '', '"\\', 7, null]],
  uuid: [UUID, UUID.replace('a0', 'b1'), [UUID.toUpperCase(), `{${UUID}}`, UUID.replaceAll('-', ''), 'x', null]],
};

for (const [type, [used, unused, others]] of Object.entries(SCOPES)) {
  test(`a scope of ${type}`, async (t) => {
    const db = await newDatabase(
      t,
      `CREATE TABLE users (name text, team ${type} DEFAULT '${used}'); CREATE UNIQUE INDEX ON users (team, lower(name)); ${WATCH}
       CREATE INDEX ON users (team, username_lookalike_key(name)); ${LOOKALIKES}`,
    );
    const random = new Names(1);
    const taken = random.words(200);
    await load(db, taken);
    const direct = db.client();
    await direct.hold('Kept', 'one', { scope: { team: used } });
    const names = await db.mirror(PATIENT);

    const typed = [...taken, ...taken.map((name) => random.vary(name)), ...random.words(200), 'Kept', 'kept'];
    // Taken names are not remembered in a scope with an integer beyond 32 bits.
    assertAbove(await compare(db, names, typed, { scope: { team: used } }), type === 'bigint' ? 0.35 : 0.8);
    assertAbove(await compare(db, names, typed, { scope: { team: unused } }), 0.8);
    for (const scope of [{}, { tean: used }, { team: used, other: 1 }, ...others.map((team) => ({ team }))]) {
      for (const name of [taken[0], 'Kept', 'unused']) {
        const outcome = (client) => client.check(name, { scope }).then(({ reason }) => reason, ({ code }) => code);
        assert.equal(await outcome(names), await outcome(direct), `${name} in ${Object.entries(scope)}`);
      }
    }
  });
}

test('a form needs no query, in any script', async (t) => {
  const db = await newDatabase(t, LOWER);
  await db.sql('SELECT namecheck_apply($1)', POLICIES['many languages']);
  await load(db, ['maria', 'مریم']);
  const pool = countingPool(db);
  const names = await db.mirror({ pool, ...PATIENT });
  for (const name of ['maria', 'مریم']) await names.check(name);

  pool.queries = 0;
  const reasons = { ' Maria ': 'taken', مريم: 'taken', مریم۸۲: 'available', Иван: 'available', al: 'too_short', وزغ: 'blocked', '1bob': 'bad_format' };
  for (const [typed, reason] of Object.entries(reasons)) assert.equal((await names.check(await names.normalize(typed))).reason, reason);
  for (const name of ['maria', 'مریم']) assert.equal((await names.suggest(name, { count: 3 })).length, 3);
  assert.equal(pool.queries, 0);
});

test("a mirror speaks the session's language", async (t) => {
  const db = await newDatabase(t, `${LOWER} SELECT namecheck_set_rules()`);
  const german = db.via({ options: '-c namecheck.language=de' });
  assertAbove(await compare(german, await german.mirror(PATIENT), ['bob', 'al']), 0.9);
});
