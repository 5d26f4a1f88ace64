// Fixtures on the servers that test.sh starts. Each test file has a database of its own.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import net from 'node:net';
import { tmpdir } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { createApp } from '../server/app.js';
import { Database } from '../server/database.js';

export const { PRIMARY_SOCKETS, STANDBY_SOCKETS } = process.env;
assert(PRIMARY_SOCKETS && STANDBY_SOCKETS, 'Run these tests with "make test-example".');

const WAITING_FOR_A_LOCK = `SELECT FROM pg_stat_activity
  WHERE datname = current_database() AND usename = 'signup' AND wait_event_type = 'Lock' AND query NOT LIKE '%mirror%'`;

/** Runs one statement as the superuser. */
export async function runSql(host, database, text, values) {
  const client = new pg.Client({ host, database, user: 'postgres' });
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

async function copyDatabase(name, template) {
  await runSql(PRIMARY_SOCKETS, 'postgres', `CREATE DATABASE ${name} TEMPLATE ${template}`);
  const sql = (text, values) => runSql(PRIMARY_SOCKETS, name, text, values);
  return {
    sql,
    url: (host = PRIMARY_SOCKETS) => `postgresql://signup@/${name}?host=${host}`,
    rowsOf: async (username) => (await sql('SELECT FROM users WHERE username = $1', [username])).length,
    reasonOf: async (username) => (await sql('SELECT reason FROM username_check($1)', [username]))[0].reason,
    /** Ends a hold, as its expiry would. */
    endHold: (username) => sql('SELECT namecheck_release($1)', [username]),
    /** Runs work while another transaction has locked the table, and returns how many backends still wait at its end. */
    async whileLocked(mode, work) {
      const locker = new pg.Client({ host: PRIMARY_SOCKETS, database: name, user: 'postgres' });
      await locker.connect();
      try {
        await locker.query(`BEGIN; LOCK users IN ${mode} MODE`);
        await work();
        return (await sql(WAITING_FOR_A_LOCK)).length;
      } finally {
        await locker.end();
      }
    },
  };
}

/** Copies schema.sql's database and signs up the given names. */
export async function createDatabase(name, usernames) {
  const database = await copyDatabase(name, 'signup');
  await database.sql('INSERT INTO users (username) SELECT unnest($1::text[])', [usernames]);
  await database.sql('SELECT namecheck_rebuild()');
  return database;
}

/** Sets a database up as 1.0's schema.sql did, with the given version of the extension. */
export async function createOldDatabase(name, version) {
  const database = await copyDatabase(name, 'template0');
  await database.sql(`
    CREATE EXTENSION namecheck VERSION '${version}';
    CREATE TABLE users (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, username text NOT NULL);
    CREATE UNIQUE INDEX ON users (lower(username));
    SELECT namecheck_watch('users', 'username'), namecheck_set_rules(), namecheck_reserve('{admin}');
    GRANT INSERT ON users TO signup`);
  await database.sql('SELECT namecheck_rebuild()');
  return database;
}

/** Options for a test that expects the mirror's answer, which a busy machine would otherwise let go stale. */
export const STEADY_MIRROR = { maxLagMs: 600_000 };

/** Serves the example until the test ends. Waits for the mirror, unless it is off or the test expects none. */
export async function serve(t, url, { replicaUrl, mirror = true, awaitMirror = mirror, maxLagMs, ...options } = {}) {
  const database = new Database(url, replicaUrl, { mirror, maxLagMs });
  const server = createApp(database, { checksPerMinute: 10_000, ...options }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(async () => {
    server.close();
    server.closeAllConnections();
    await database.close();
  });
  if (awaitMirror) await database.ready();

  const origin = `http://127.0.0.1:${server.address().port}`;
  async function call(path, init) {
    const response = await fetch(origin + path, init);
    return { status: response.status, headers: response.headers, body: await response.json() };
  }
  const as = (holder) => (holder === undefined ? {} : { 'Namecheck-Holder': holder });
  const post = (path, body, holder) => call(path, { method: 'POST', headers: { 'Content-Type': 'application/json', ...as(holder) }, body });
  return {
    origin,
    call,
    post,
    check: (name, holder) => call(`/api/check?${new URLSearchParams({ name })}`, { headers: as(holder) }),
    hold: (name, holder) => post('/api/hold', JSON.stringify({ name }), holder),
    signUp: (name, holder) => post('/api/signup', JSON.stringify({ name }), holder),
  };
}

const READY_FOR_QUERY = 'Z\0\0\0\x05';

/** Stands between the server and the primary, so that a test can cut or stall the line. */
export async function startRelay(t) {
  const folder = await mkdtemp(`${tmpdir()}/relay-`);
  const sockets = new Set();
  let fatalText = null;
  const server = net.createServer((client) => {
    const upstream = net.connect(`${PRIMARY_SOCKETS}/.s.PGSQL.5432`);
    client.on('data', (data) => {
      if (fatalText === null || !data.includes(fatalText)) return;
      fatalText = null;
      upstream.unpipe().resume();
      upstream.on('data', (reply) => reply.includes(READY_FOR_QUERY) && client.destroy());
    });
    for (const [from, to] of [[client, upstream], [upstream, client]]) {
      sockets.add(from);
      from.on('error', () => to.destroy()).pipe(to);
    }
  });
  const relay = {
    folder,
    open: () => once(server.listen(`${folder}/.s.PGSQL.5432`), 'listening'),
    stall: () => sockets.forEach((socket) => socket.unpipe()),
    /** Lets the next statement with this text commit, and then closes its connection with no reply. */
    loseReplyTo: (text) => (fatalText = text),
    cut() {
      server.close();
      sockets.forEach((socket) => socket.destroy());
    },
  };
  t.mock.method(console, 'error', () => {});
  t.after(() => {
    relay.cut();
    return rm(folder, { recursive: true });
  });
  await relay.open();
  return relay;
}

export async function until(condition) {
  const deadline = Date.now() + 30_000;
  while (!(await condition())) {
    assert(Date.now() < deadline, `Gave up waiting for ${condition}`);
    await sleep(20);
  }
}
