// The client on a Citus cluster, through the coordinator and through a worker.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { verdictFromError } from 'namecheck';

import { moveShard, NEEDS_CITUS, startCluster } from './clusters.js';
import { defer, waitUntil } from './databases.js';
import { Random } from './random.js';
import { MISLEADING, SHARDED_POLICY, SHARDED_REASONS } from './refusals.js';

/** The column's type, and the watch's further arguments. */
const KINDS = { text: ['text', ''], citext: ['citext', ''], fold: ['text', ", fold => 'lower'"] };

const RATE = 0.05;
const MAX_LAG_MS = 1000;
const OPTIONS = { column: 'name', constraints: ['no_xn'] };
const INSERT = 'INSERT INTO users VALUES ($1)';
/** Citus sends this one's row by COPY. */
const INSERT_SELECT = 'INSERT INTO users SELECT unnest(ARRAY[$1::text])';

const random = new Random(1);
const TAKEN = randomNames('t', 8000);
const FREE = randomNames('f', 8000);

/** Distinct names in mixed case, of lengths on both sides of the routing hash's block. */
function randomNames(prefix, count) {
  const letters = () => Array.from({ length: 2 + random.below(13) }, () => random.pick('efghijkmnpqrsEFGHIJKMNPQRS')).join('');
  return Array.from({ length: count }, (_, n) => `${prefix}${letters()}${n}`);
}

/** Inserts names as an application would: lowered, if the watch folds them. */
function insertAll(db, kind, names) {
  return db.sql('INSERT INTO users SELECT unnest($1::text[])', kind === 'fold' ? names.map((name) => name.toLowerCase()) : names);
}

/** Inserts a name as a holder, and returns the verdict if that is refused. */
async function insertAs(db, holder, name) {
  const connection = await db.pool.connect();
  try {
    await connection.query('BEGIN');
    await connection.query("SELECT set_config('namecheck.holder', $1, true)", [holder]);
    await connection.query(INSERT, [name]);
  } catch (error) {
    return verdictFromError(error, OPTIONS) ?? assert.fail(error);
  } finally {
    await connection.query('COMMIT').finally(() => connection.release());
  }
}

async function createUsers(coordinator, kind) {
  const [type, watchArguments] = KINDS[kind];
  await coordinator.sql('DROP TABLE IF EXISTS users');
  // Holds outlast a table, and those that were hashed for another key would keep mirrors off.
  await coordinator.sql("SELECT namecheck_take_over('default')");
  await coordinator.sql(`CREATE TABLE users (name ${type} PRIMARY KEY, email text CHECK (length(email) < 50))`);
  await coordinator.sql("SELECT create_distributed_table('users', 'name')");
  await insertAll(coordinator, kind, TAKEN);
  await coordinator.sql(`SELECT namecheck_watch('users', 'name', false_positive_rate => ${RATE}, capacity => 8500 ${watchArguments})`);
  for (const statement of SHARDED_POLICY) await coordinator.sql(statement);
  await coordinator.sql('SELECT namecheck_rebuild()');
}

async function assertChecks(db, kind) {
  const names = db.client();
  assert.equal((await names.check('carol')).available, true);
  assert.equal((await names.check('alice', { currentName: 'alice' })).available, true);
  assert.equal((await names.check('ALICE')).reason, kind === 'text' ? 'available' : 'taken');

  const suggestions = await names.suggest('alice');
  assert.equal(suggestions.length, 5);
  for (const name of suggestions) assert.equal((await names.check(name)).available, true);
}

async function assertRefusals(db) {
  const names = db.client();
  for (const [name, reason] of Object.entries(SHARDED_REASONS)) {
    const verdict = { ...(await names.check(name)), details: {} };
    assert.equal(verdict.reason, reason);
    assert.deepEqual(verdictFromError(await db.refusal(INSERT, name), OPTIONS), verdict);
    assert.deepEqual(verdictFromError(await db.refusal(INSERT_SELECT, name), OPTIONS), verdict);
  }
  // A worker has some of these in its own shards, and their errors keep their fields.
  for (const { name } of await db.sql('SELECT name FROM users ORDER BY name LIMIT 16')) {
    assert.equal(verdictFromError(await db.refusal(INSERT, name), { constraints: ['users_pkey'] }).reason, 'taken');
  }
  assert.equal(verdictFromError(await db.refusal(INSERT, 'admin'), { column: 'email' }), null);
  assert.equal(verdictFromError(await db.refusal('INSERT INTO users VALUES ($1, $2)', 'carol', MISLEADING), OPTIONS), null);
}

async function assertHolds(db, prefix) {
  const names = db.client();
  for (let n = 0; n < 8; n++) {
    const name = `${prefix}${n}`;
    assert.equal((await names.hold(name, 'token')).available, true);
    assert.equal((await names.hold(name, 'another')).reason, 'held');
    assert.equal((await names.check(name, { holder: 'token' })).available, true);
    assert.equal((await insertAs(db, 'another', name)).reason, 'held');
    assert.equal(await insertAs(db, 'token', name), undefined);
    assert.equal((await names.check(name)).reason, 'taken');
  }
  await names.hold(prefix, 'token');
  assert.equal(await names.release(prefix, 'token'), true);
  assert.equal((await names.check(prefix)).available, true);
}

function answered(names, candidates) {
  return candidates.filter((name) => names.certainlyAvailable(name));
}

/**
 * Waits until the mirror has heard of the `fresh` names, and passes on as many free ones as one filter would. All eight
 * filters would pass on several times as many. It must never answer for a `known` name.
 */
async function assertCatchesUp(t, names, known, fresh) {
  let share;
  await waitUntil(() => {
    const isAnswering = answered(names, FREE.slice(0, 20)).length > 0;
    assert.deepEqual(answered(names, known), []);
    const hasHeard = answered(names, fresh).length === 0;
    share = 1 - answered(names, FREE).length / FREE.length;
    return isAnswering && hasHeard && share < 1.25 * RATE;
  });
  t.diagnostic(`the share of free names passed on: ${share.toFixed(4)}`);
  assert(share > RATE / 2);
}

/** Follows new rows, a hold and a reservation from two nodes, before and after a shard moves. */
async function assertMirrors(t, [coordinator, worker, otherWorker], kind) {
  const options = { maxLagMs: MAX_LAG_MS, predicate: (name) => !/^(\d|xn)/i.test(name) };
  const mirrors = [await coordinator.mirror(options), await worker.mirror(options)];
  for (const names of mirrors) defer(t, () => names.close());
  const spellings = (name) => (kind === 'text' ? [name] : [name, name.toLowerCase(), name.toUpperCase()]);
  const known = [...TAKEN, ...Object.keys(SHARDED_REASONS)].flatMap(spellings);

  async function addNames(prefix) {
    const rows = randomNames(prefix, 100);
    await insertAll(otherWorker, kind, rows);
    await otherWorker.sql("SELECT username_hold($1, $1, '1 hour')", `${prefix}.held`);
    await coordinator.sql('SELECT namecheck_reserve($1)', [`${prefix}.reserved`]);
    const fresh = [...rows, `${prefix}.held`, `${prefix}.reserved`].flatMap(spellings);
    for (const names of mirrors) await assertCatchesUp(t, names, known, fresh);
    known.push(...fresh);
  }

  await addNames(`${kind}.before`);
  const downloads = mirrors.map((names) => names.stats().downloads);
  await Promise.all([
    moveShard(coordinator, 'alice'),
    waitUntil(() => {
      for (const names of mirrors) assert.deepEqual(answered(names, known), []);
      return mirrors.every((names, n) => names.stats().downloads > downloads[n]);
    }),
  ]);
  await addNames(`${kind}.after`);
}

test('a Citus cluster', NEEDS_CITUS, async (t) => {
  const nodes = await startCluster(t);
  const [coordinator, worker] = nodes;

  for (const kind of Object.keys(KINDS)) {
    await createUsers(coordinator, kind);

    for (const [place, db] of Object.entries({ coordinator, worker })) {
      await t.test(`${kind}, ${place}: checks and suggestions`, () => assertChecks(db, kind));
      await t.test(`${kind}, ${place}: refused writes`, () => assertRefusals(db));
      await t.test(`${kind}, ${place}: holds`, () => assertHolds(db, `${kind}.${place}`));
    }

    await t.test(`${kind}: mirrors`, (t) => assertMirrors(t, nodes, kind));
  }

  await t.test('a long index name, and the index of another table', async () => {
    const long = 'é'.repeat(30);
    await coordinator.sql("CREATE TABLE emails (email text); SELECT create_distributed_table('emails', 'email')");
    await coordinator.sql(`CREATE UNIQUE INDEX ${long} ON emails (email)`);
    const error = await coordinator.refusal('INSERT INTO emails VALUES ($1), ($1)', MISLEADING);
    assert.equal(verdictFromError(error, { column: 'name', constraints: ['users_pkey', `${long}2`] }), null);
    assert.equal(verdictFromError(error, { constraints: [long] }).reason, 'taken');
  });
});
