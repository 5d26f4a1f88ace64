// On a quiet database, a mirror calls available only what username_check does.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { newDatabase } from './databases.js';
import { Random } from './random.js';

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

const POLICIES = [
  'SELECT',
  `SELECT namecheck_reserve('{admin, no-reply, staff*, *_bot, *secret*, mod*team}');
   SELECT namecheck_block('{toad, "swamp rat"}'), namecheck_block('{newt}', match => 'anywhere');
   SELECT namecheck_allow('{newton}');
   SELECT username_hold('Kept', 'one'), username_hold('kept.two', 'two');
   SELECT namecheck_grant('granted', 'three')`,
  "SELECT namecheck_set_rules(min_length => 4, max_length => 14, alphabet => 'a-y0-9')",
];
const LISTED = `admin no-reply staff staff.x my_bot topsecrets mod.a.team toad swamp.rat mr.toad9 MrToad newt newton
  toaaad XToadKing t.ttoad neeewt adminnn stafff swammmprat
  Kept kept.two granted Editors`.split(/\s+/);
const ALIKE = ['Il1|!i', '0oO', '4a@A', '3eE', '5s$S', '7t+', '._- '];

class Names extends Random {
  words(count) {
    const word = () => Array.from({ length: 6 + this.below(6) }, () => this.pick('abcdefghijklmnopqrstuvwxy')).join('');
    return Array.from({ length: count }, word);
  }

  /** Respells a name in ways that one key or another takes for the same. */
  vary(name) {
    for (let changes = this.below(4); changes > 0; changes--) {
      const at = this.below(name.length);
      const [head, tail] = [name.slice(0, at), name.slice(at)];
      const alike = ALIKE.find((group) => group.includes(tail[0])) ?? [tail[0].toUpperCase()];
      name = this.pick([
        name.toUpperCase(),
        name.toLowerCase(),
        name.replaceAll('m', 'rn'),
        name.replaceAll('rn', 'm'),
        head + tail.slice(0, 1).repeat(2) + tail,
        head + this.pick(alike) + tail.slice(1),
        head + this.pick('._-') + tail,
        head + String.fromCharCode(1 + this.below(127)) + tail,
        name + this.pick(['1', 'z', 'é', ' ', '\n', '..', '.x', 'x'.repeat(9)]),
        this.pick(['9', 'x.', '_', 'x']) + name,
      ]);
    }
    return name;
  }
}

/** With so long a lag, a busy machine does not make the mirror pass names on. */
const PATIENT = { maxLagMs: 600_000 };

/** Asserts agreement, and returns the share of the available names that the mirror answered for. */
async function compare(db, names, candidates) {
  const query = 'SELECT name, available, reason, message FROM unnest($1::text[]) name, username_check(name)';
  const rows = await db.sql(query, candidates);
  const local = rows.filter(({ name }) => names.certainlyAvailable(name));
  for (const { name, ...verdict } of local) {
    assert.deepEqual(await names.check(name), { ...verdict, decidedBy: 'mirror' }, JSON.stringify(name));
  }
  return local.length / rows.filter(({ available }) => available).length;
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

    for (const policy of POLICIES) {
      await db.sql(policy);
      const names = await db.mirror(PATIENT);
      const near = Array.from({ length: 2000 }, () => random.vary(random.pick(random.pick([taken, LISTED]))));
      assert((await compare(db, names, ['', '.', '._-', 'abc', 'x'.repeat(5000), ...taken, ...LISTED, ...near])) > 0.3);
      assert((await compare(db, names, random.words(300))) > 0.95);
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
  assert.equal(await compare(db, names, [...taken, ...random.words(300)]), 1);
});

test('a scoped check goes to the database', async (t) => {
  const db = await newDatabase(
    t,
    `CREATE TABLE users (team int, name text, UNIQUE (team, name)); INSERT INTO users VALUES (1, 'alice'); ${WATCH}`,
  );
  const names = db.startMirror();
  await assert.rejects(names.ready(), { code: 'unsupported' });
  assert.equal((await names.check('alice', { scope: { team: 1 } })).reason, 'taken');
});
