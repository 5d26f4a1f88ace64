// Replies that cannot be used, and mirrors that cannot be had.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import pg from 'pg';

import { bareDatabase, newDatabase, USERS, waitUntil } from './databases.js';
import { answers, assertNoticed, complainsOf, tamperingPool } from './mirrors.js';

const MALFORMED = /malformed/;

const BAD_BYTES = [
  (reply) => reply.subarray(0, -1),
  (reply) => Buffer.concat([reply, Buffer.of(0)]),
  (reply) => reply.subarray(0, 1),
  (reply) => reply.fill(1, 0, 1),
  () => null,
  (reply) => reply.fill(9, 1, 2),
];

/** Each spoils a description, or returns one to use in its place. */
const BAD_DESCRIPTIONS = [
  () => [],
  (reply) => JSON.stringify(reply).slice(0, -1),
  (reply) => ({ ...reply, cursor: undefined }),
  (reply) => ({ ...reply, conditions: undefined }),
  (reply) => void (reply.keys.sources = []),
  (reply) => void (reply.keys.sources[0].filters[0].filter = -1),
  (reply) => void (reply.keys.sources[0].filters[0].range = [0, 1]),
  (reply) => void (reply.filters[0].keep = true),
  (reply) => void (reply.filters[0].probes = 0),
];

/** Makes the retries quick. */
const HASTY = { maxLagMs: 60 };

test('bad polls stop the answers at once, and cost no download', async (t) => {
  const db = await newDatabase(t);
  const pool = tamperingPool(db, 'poll');
  const names = await db.mirror({ pool });
  const { downloads } = names.stats();
  const hugeCount = (reply) => reply.fill(255, 2, 6);

  for (const [number, spoil] of [...BAD_BYTES, hugeCount].entries()) {
    pool.change = (send) => send().then(spoil);
    await db.sql('INSERT INTO users VALUES ($1)', `user${number}`);
    await complainsOf(names, MALFORMED);
    assert.equal(names.stats().lagMs, null);
    assert.equal((await names.check('unused')).decidedBy, 'filter');
    pool.change = null;
    await assertNoticed(names, `user${number}`);
  }
  assert.equal(names.stats().downloads, downloads);
});

test('a cursor that the server refuses is replaced', async (t) => {
  const db = await newDatabase(t);
  const pool = tamperingPool(db, 'poll');
  const names = await db.mirror({ pool });
  const { downloads } = names.stats();

  pool.change = async (send) => {
    pool.change = null;
    const reply = await send();
    return Buffer.concat([Buffer.of(2, 0, 1, 0, 0, 0, 2), reply.subarray(6 + reply.readUInt32LE(2))]);
  };
  await waitUntil(() => names.stats().downloads > downloads);
  await assertNoticed(names, 'alice');
});

test('bad pieces', async (t) => {
  const db = await newDatabase(t);
  for (const spoil of BAD_BYTES) {
    const pool = tamperingPool(db, 'read', (send) => send().then(spoil));
    const names = db.startMirror({ pool, ...HASTY });
    await complainsOf(names, MALFORMED);
    assert(!names.certainlyAvailable('unused'));
    pool.change = null;
    await answers(names);
    assert(!names.certainlyAvailable('alice'));
    await names.close();
  }
});

test('bad descriptions', async (t) => {
  const db = await newDatabase(t, `${USERS} SELECT namecheck_set_rules()`);
  await (await db.mirror()).close();
  for (const spoil of BAD_DESCRIPTIONS) {
    const pool = tamperingPool(db, 'describe', (send) => send().then((reply) => spoil(reply) ?? reply));
    const names = db.startMirror({ pool, ...HASTY });
    await complainsOf(names, /malformed|JSON/);
    await assert.rejects(names.ready({ timeoutMs: 1 }), { code: 'timeout', message: /malformed|JSON/ });
    pool.change = null;
    await answers(names);
    await names.close();
  }
});

test('a server with another version of the core', async (t) => {
  const db = await newDatabase(t);
  const pool = tamperingPool(db, 'describe', async (send) => ({ ...(await send()), core: -1 }));
  const names = db.startMirror({ pool, ...HASTY });
  await assert.rejects(names.ready(), { code: 'unsupported', message: /same release/ });
  assert.equal((await names.check('alice')).reason, 'taken');
  assert.equal(db.warnings.length, 1);
});

test('past the memory limit it says so once, and uses the database', async (t) => {
  const db = await newDatabase(t);
  let descriptions = 0;
  const pool = tamperingPool(db, 'describe', (send) => send().finally(() => descriptions++));
  const names = db.startMirror({ pool, maxMemoryBytes: 1000, ...HASTY });
  await assert.rejects(names.ready(), { code: 'over_memory', message: /maxMemoryBytes is 1000/ });

  const before = descriptions;
  await waitUntil(() => descriptions > before + 2);
  assert.equal((await names.check('bob')).decidedBy, 'filter');
  assert.equal(names.stats().memoryBytes, 0);
  assert.equal(db.warnings.filter(({ code }) => code === 'over_memory').length, 1);
});

test('an old filter is freed before the next is allocated', async (t) => {
  const watch = "SELECT namecheck_watch('users', 'name', capacity => 10000000);";
  const db = await newDatabase(t, USERS + watch);
  await db.sql('SELECT namecheck_rebuild()');
  const { Instance } = WebAssembly;
  const instances = [];
  WebAssembly.Instance = function (...args) {
    instances.push(new Instance(...args));
    return instances.at(-1);
  };
  t.after(() => (WebAssembly.Instance = Instance));
  const memoryOfModule = () => instances.reduce((sum, { exports }) => sum + exports.memory.buffer.byteLength, 0);
  const names = await db.mirror();
  const { memoryBytes } = names.stats();
  const before = memoryOfModule();

  const { downloads } = names.stats();
  await db.sql(`ALTER TABLE users DISABLE TRIGGER ALL; ${watch}`);
  await waitUntil(() => names.stats().downloads > downloads);
  await answers(names);
  assert(memoryOfModule() - before < memoryBytes / 2);
});

test('clients that must download together spread out', async (t) => {
  const db = await newDatabase(t, `${USERS} SELECT namecheck_watch('users', 'name', capacity => 10000000)`);
  await db.sql('SELECT namecheck_rebuild()');

  // For these 12 MB, the unluckiest waits over half a second.
  const random = t.mock.method(Math, 'random', () => 0.999);
  const started = performance.now();
  const firstRead = await new Promise((resolve) => {
    db.startMirror({ pool: tamperingPool(db, 'read', (send) => (resolve(performance.now()), send())) });
  });
  random.mock.restore();
  assert(firstRead - started > 500);
});

test('200 mirrors that start together', async (t) => {
  const db = await newDatabase(t, `${USERS} SELECT namecheck_apply('{"preset": "handle", "languages": ["en", "fa"]}')`);
  await db.sql('SELECT namecheck_rebuild()');
  const pool = db.newPool({ max: 20 });
  const mirrors = await Promise.all(Array.from({ length: 200 }, () => db.mirror({ pool, maxLagMs: 600_000 })));
  assert(mirrors.every((names) => names.certainlyAvailable('unused')));
});

test('a role that may not mirror', async (t) => {
  const db = await newDatabase(t, `${USERS} CREATE ROLE clerk LOGIN; GRANT INSERT ON users TO clerk`);
  const names = db.via({ user: 'clerk' }).startMirror(HASTY);
  await assert.rejects(names.ready(), { code: '42501', message: /may not mirror|permission denied/ });
  assert((await names.check('bob')).available);

  await db.sql('GRANT SELECT (name) ON users TO clerk');
  await answers(names);
  await db.sql('REVOKE SELECT (name) ON users FROM clerk');
  await waitUntil(() => names.stats().state === 'denied');
  assert.equal(names.stats().memoryBytes, 0);
});

test('what cannot be mirrored', async (t) => {
  const db = await bareDatabase(t);
  await assert.rejects(db.mirror(), /run CREATE EXTENSION/);
  await db.sql(`CREATE EXTENSION namecheck VERSION '1.0';
    CREATE TABLE users (name text); CREATE UNIQUE INDEX ON users (reverse(name));
    SELECT namecheck_watch('users', 'name')`);
  await assert.rejects(db.mirror(), /ALTER EXTENSION namecheck UPDATE/);
  await db.sql('ALTER EXTENSION namecheck UPDATE');
  await assert.rejects(db.mirror(), { code: 'unsupported' });
});

test('no server', async (t) => {
  const db = (await bareDatabase(t)).via({ host: `${process.env.NC_RUN}/nothing` });
  const names = db.startMirror();
  await complainsOf(names, /ENOENT/);
  await assert.rejects(names.ready({ timeoutMs: 1 }), { code: 'timeout', message: /ENOENT/ });
  await assert.rejects(names.check('bob'), { code: 'ENOENT' });
  await names.close();
  await assert.rejects(names.ready(), { code: 'closed' });
});

test('a connection that is lost as the pool hands it over does not end the process', async (t) => {
  const db = await newDatabase(t);
  let losses = 0;

  // A server that is stopping can send its last message in the same packet as its greeting.
  class Doomed extends pg.Client {
    constructor(settings) {
      super(settings);
      this.once('connect', () => losses++ === 0 && this.connection.emit('errorMessage', new Error('terminating')));
    }
  }
  const names = await db.mirror({ pool: db.newPool({ Client: Doomed }) });
  await answers(names);
  assert(losses > 1);
});
