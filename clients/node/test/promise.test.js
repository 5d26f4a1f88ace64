// A name that stopped being available more than the maximum lag ago is never called so.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';

import { defer, MAX_LAG_MS, newDatabase, USERS, waitUntil } from './databases.js';
import { answers, assertNoticed, complainsOf, outlastLag, signUp, tamperingPool } from './mirrors.js';

/** Each takes its name away, and leaves a database that can be mirrored. */
const CHANGES = {
  bob: "INSERT INTO users VALUES ('Bob')",
  alicia: "UPDATE users SET name = 'alicia' WHERE name = 'alice'",
  carol: "SELECT username_hold('carol', 'one')",
  dave: "SELECT username_hold('dave', 'two')",
  admin: "SELECT namecheck_reserve('{admin}')",
  root: "SELECT namecheck_reserve('{root}')",
  staff1: "SELECT namecheck_reserve('{staff*}')",
  'mr.t0ad': "SELECT namecheck_block('{toad}')",
  al: 'SELECT namecheck_set_rules()',
  b0b: "CREATE INDEX ON users (username_lookalike_key(name)); SELECT namecheck_set_option('lookalikes', 'on')",
  smuggled: `ALTER TABLE users DISABLE TRIGGER ALL; INSERT INTO users VALUES ('smuggled');
    SELECT namecheck_watch('users', 'name')`,
  editors: `CREATE TABLE teams (name text UNIQUE); INSERT INTO teams VALUES ('editors');
    CREATE INDEX ON teams (username_lookalike_key(name)); SELECT namecheck_watch('teams', 'name')`,
};

const addUsers = (count) => `INSERT INTO users SELECT 'user' || n FROM generate_series(1, ${count}) n`;

function assertNoUserAvailable(names, count) {
  for (let n = 1; n <= count; n++) assert(!names.certainlyAvailable(`user${n}`), `user${n}`);
}

/** A database whose filter is sized for this many names. */
async function sizedDatabase(t, capacity) {
  const db = await newDatabase(t, `${USERS} SELECT namecheck_watch('users', 'name', capacity => ${capacity})`);
  await db.sql('SELECT namecheck_rebuild()');
  return db;
}

test('rows, holds, reservations, blocks, rules, options and tables', async (t) => {
  const db = await newDatabase(t);
  const names = await db.mirror();
  for (const [name, change] of Object.entries(CHANGES)) {
    await answers(names, name);
    await db.sql(change);
    await assertNoticed(names, name);
    assert(!(await names.check(name)).available);
  }
});

test('a new index', async (t) => {
  const db = await newDatabase(
    t,
    `CREATE TABLE users (name text UNIQUE); INSERT INTO users VALUES ('alice');
     SELECT namecheck_watch('users', 'name')`,
  );
  const names = await db.mirror();
  await answers(names, 'ALICE');
  await db.sql('CREATE UNIQUE INDEX ON users (lower(name))');
  await assertNoticed(names, 'ALICE');
});

test('a disabled trigger', async (t) => {
  const db = await newDatabase(t);
  const names = await db.mirror();
  await db.sql("ALTER TABLE users DISABLE TRIGGER ALL; INSERT INTO users VALUES ('bob')");
  await outlastLag();
  assert.equal((await names.check('bob')).reason, 'taken');
  await db.sql("SELECT namecheck_watch('users', 'name')");
  await assertNoticed(names, 'bob');
});

test('a transaction that was open during the download', async (t) => {
  const db = await newDatabase(t);
  const writer = await db.connect();
  await writer.query("BEGIN; INSERT INTO users VALUES ('bob')");
  const names = await db.mirror();
  await writer.query('COMMIT');
  await assertNoticed(names, 'bob');
});

test('a new constraint, with and without an older predicate', async (t) => {
  const db = await newDatabase(t);
  const mirrors = [await db.mirror(), await db.mirror({ predicate: () => true })];
  await db.sql("ALTER TABLE users ADD CHECK (name <> 'bob')");
  await outlastLag();
  for (const names of mirrors) {
    assert.equal((await names.check('bob')).reason, 'bad_format');
    await complainsOf(names, /predicate/);
    await assert.rejects(names.ready(), { code: 'unsupported' });
  }
  await db.sql('ALTER TABLE users DROP CONSTRAINT users_name_check');
  for (const names of mirrors) await answers(names, 'bob');
});

test('a predicate stands for the first conditions', async (t) => {
  const constrain = (pattern) => `ALTER TABLE users DROP CONSTRAINT IF EXISTS shape, ADD CONSTRAINT shape CHECK (name ~ '^${pattern}$');`;
  const db = await newDatabase(t, USERS + constrain('[a-z]+'));
  const names = await db.mirror({ predicate: (name) => /^[a-z]+$/.test(name) });
  await answers(names, 'bob');
  assert.equal((await names.check('b0b')).reason, 'bad_format');

  // Its promise is truthy, whatever it resolves to.
  const asynchronous = await db.mirror({ predicate: async () => false });
  assert(!asynchronous.certainlyAvailable('b0b'));
  await asynchronous.close();

  await db.sql(constrain('[a-z]{4,}'));
  await complainsOf(names, /the predicate is out of date/);
  assert.equal((await names.check('bob')).reason, 'bad_format');
  await db.sql(constrain('[a-z]+'));
  await answers(names, 'bob');
  assert.equal(db.warnings.filter(({ message }) => message.includes('out of date')).length, 1);
});

test('a predicate that throws, or calls the client', async (t) => {
  const db = await newDatabase(t, `${USERS} ALTER TABLE users ADD CHECK (name <> '')`);
  function predicate(name) {
    if (name === 'odd') throw new Error('the predicate failed');
    return !names.certainlyAvailable(`longer.than.${name}`) && names.stats().state === 'ready';
  }
  const names = await db.mirror({ predicate, maxLagMs: 600_000 });
  await assert.rejects(names.check('odd'), /the predicate failed/);
  assert.deepEqual([names.certainlyAvailable('bob'), names.certainlyAvailable('alice')], [true, false]);
});

test('a pattern needs no predicate', async (t) => {
  const db = await newDatabase(t, `${USERS} SELECT namecheck_set_option('pattern', '[a-z]+')`);
  const names = await db.mirror();
  await answers(names, 'bob');
  assert.equal((await names.check('b0b')).reason, 'bad_format');
  await db.sql("SELECT namecheck_set_option('pattern', '[a-z]{4,}')");
  await assertNoticed(names, 'bob');
});

test('polls that fail', async (t) => {
  const db = await newDatabase(t);
  const pool = tamperingPool(db, 'poll');
  const names = await db.mirror({ pool });
  const { downloads } = names.stats();

  pool.change = () => Promise.reject(new Error('the network is down'));
  await db.sql("INSERT INTO users VALUES ('bob')");
  await outlastLag();
  assert.equal((await names.check('bob')).reason, 'taken');
  await complainsOf(names, /the network is down/);
  assert(names.stats().lagMs >= MAX_LAG_MS);

  pool.change = null;
  await assertNoticed(names, 'bob');
  assert.equal(names.stats().downloads, downloads);
});

test('the lag counts from before a slow poll', async (t) => {
  const db = await newDatabase(t);
  const pool = tamperingPool(db, 'poll');
  const names = await db.mirror({ pool });

  let polls = 0;
  pool.change = (send) => send().finally(() => outlastLag().then(() => polls++));
  await waitUntil(() => polls > 0);
  await waitUntil(() => {
    assert(!names.certainlyAvailable('unused'));
    return polls > 3;
  });
  pool.change = null;
  await answers(names);
});

test('a poll that hangs is given up, and does not hold up close()', async (t) => {
  const db = await newDatabase(t);
  const pool = tamperingPool(db, 'poll');
  const names = await db.mirror({ pool });
  function hangOnce() {
    pool.change = () => new Promise(() => (pool.change = null));
    return waitUntil(() => pool.change === null);
  }

  await hangOnce();
  await db.sql("INSERT INTO users VALUES ('bob')");
  await assertNoticed(names, 'bob');

  await hangOnce();
  await names.close();
  assert.equal(names.stats().state, 'closed');
  assert.equal(names.stats().memoryBytes, 0);
  assert.equal((await names.check('unused')).decidedBy, 'filter');
});

// The check comes in the same turn as the pause, before any timer can run.
const PAUSED = `
  import { writeSync } from 'node:fs';
  import { Namecheck } from 'namecheck';
  import pg from 'pg';

  const pool = new pg.Pool();
  const names = new Namecheck(pool, { mirror: true, maxLagMs: ${MAX_LAG_MS} });
  while (!names.certainlyAvailable('bob')) await names.ready();
  process.kill(process.pid, 'SIGSTOP');
  writeSync(1, String(names.certainlyAvailable('bob')));
  await pool.end();`;

test('a paused process, which then ends with its pool', async (t) => {
  const db = await newDatabase(t);
  const env = { ...process.env, PGDATABASE: db.settings.database };
  const child = spawn(process.execPath, ['--input-type=module', '-e', PAUSED], { env, stdio: [0, 'pipe', 2] });
  defer(t, () => child.kill('SIGKILL'));
  const [output, exit] = [child.stdout.toArray(), once(child, 'exit')];

  await waitUntil(() => readFileSync(`/proc/${child.pid}/status`, 'utf8').includes('T (stopped)'));
  await db.sql("INSERT INTO users VALUES ('bob')");
  await outlastLag();
  child.kill('SIGCONT');
  assert.equal((await output).join(''), 'false');
  assert.deepEqual(await exit, [0, null]);
});

test('a clock that is set back, and one that stops while the machine sleeps', async (t) => {
  const db = await newDatabase(t);
  const names = await db.mirror();
  const blocked = new Int32Array(new SharedArrayBuffer(4));

  for (const clock of [Date, performance]) {
    while (!names.certainlyAvailable('unused')) await names.ready();
    const now = clock.now();
    const stopped = t.mock.method(clock, 'now', () => now - (clock === Date ? 60_000 : 0));
    Atomics.wait(blocked, 0, 0, MAX_LAG_MS + 2);
    assert(!names.certainlyAvailable('unused'));
    stopped.mock.restore();
  }
});

test('a rebuild and updates to other columns need no download', async (t) => {
  const db = await newDatabase(t);
  const names = await db.mirror();
  const { downloads } = names.stats();
  await db.sql(addUsers(300));
  await db.sql('SELECT namecheck_rebuild()');
  await db.sql('UPDATE users SET visits = visits + 1;'.repeat(100));
  await signUp(db, names, 'bob');
  assertNoUserAvailable(names, 300);
  assert.equal(names.stats().downloads, downloads);
});

test('a load that overruns the ring', async (t) => {
  const db = await sizedDatabase(t, 30_000);
  const pool = tamperingPool(db, 'poll');
  const names = await db.mirror({ pool });
  const { downloads } = names.stats();

  // A poll does the load, so that none can keep up with it.
  await new Promise((resolve) => {
    pool.change = (send) => {
      pool.change = null;
      return db.sql(addUsers(20_000)).then(resolve).then(send);
    };
  });
  await assertNoticed(names, 'user1');
  assertNoUserAvailable(names, 20_000);
  assert(names.stats().downloads > downloads);
});

test('no answer during a download, and names that come during it are kept', async (t) => {
  const db = await sizedDatabase(t, 2_000_000);
  const answered = [];
  const pool = tamperingPool(db, 'read', async (send, { values }) => {
    const [start, length] = values.slice(-2);
    const piece = await send();
    // The piece was read before the names were added, and later pieces are blanked, so only polls tell of them.
    if (start === 0 && length === 2 ** 20) await db.sql(addUsers(300)).then(outlastLag);
    answered.push(names.certainlyAvailable('unused'));
    return start > 0 ? piece.fill(0, 2) : piece;
  });
  const names = db.startMirror({ pool });

  await answers(names);
  assert(answered.length > 2 && !answered.includes(true));
  assertNoUserAvailable(names, 300);
});
