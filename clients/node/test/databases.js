// Databases, pools and clients that end with their test.

import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';

import { Namecheck } from 'namecheck';
import pg from 'pg';

export const MAX_LAG_MS = 150;

export const USERS = `
  CREATE TABLE users (name text, email text UNIQUE, visits int DEFAULT 0);
  CREATE UNIQUE INDEX users_name ON users (lower(name));
  INSERT INTO users VALUES ('alice', 'alice@example.org');
  SELECT namecheck_watch('users', 'name');`;

const cleanUps = new WeakMap();
let databases = 0;

/** Runs `cleanUp` when the test ends, the latest first. */
export function defer(t, cleanUp) {
  if (!cleanUps.has(t)) {
    cleanUps.set(t, []);
    t.after(async () => {
      for (const each of cleanUps.get(t)) await each();
    });
  }
  cleanUps.get(t).unshift(cleanUp);
}

export async function waitUntil(condition) {
  const deadline = performance.now() + 60_000;
  while (!(await condition())) {
    assert(performance.now() < deadline, `this never came true: ${condition}`);
    await sleep(5);
  }
}

export class Database {
  warnings = [];

  constructor(t, settings) {
    this.t = t;
    this.settings = { user: 'postgres', ...settings };
    this.pool = this.newPool();
  }

  /** The same database by another address, or as another role. */
  via(settings) {
    return new Database(this.t, { ...this.settings, ...settings });
  }

  newPool(settings) {
    const pool = new pg.Pool({ ...this.settings, ...settings }).on('error', () => {});
    defer(this.t, () => pool.ending || pool.end());
    return pool;
  }

  async connect() {
    const connection = await this.pool.connect();
    defer(this.t, () => connection.release(true));
    return connection;
  }

  async sql(text, ...values) {
    return [await this.pool.query(text, values)].flat().at(-1).rows;
  }

  async value(text, ...values) {
    return Object.values((await this.sql(text, ...values))[0])[0];
  }

  /** How many of this database's backends wait for a lock. */
  waitingBackends() {
    return this.value("SELECT count(*)::int FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'");
  }

  /** The error that a statement fails with. */
  refusal(text, ...values) {
    return this.sql(text, ...values).then(
      () => assert.fail(`this succeeded: ${text} ${values}`),
      (error) => error,
    );
  }

  client({ pool = this.newPool(), ...options } = {}) {
    const names = new Namecheck(pool, { onWarning: (warning) => this.warnings.push(warning), ...options });
    defer(this.t, () => names.close());
    return names;
  }

  startMirror(options) {
    return this.client({ mirror: true, maxLagMs: MAX_LAG_MS, ...options });
  }

  async mirror(options) {
    const names = this.startMirror(options);
    await names.ready({ timeoutMs: 60_000 });
    return names;
  }
}

/** A pool that counts its `queries`, apart from a mirror's own, which borrow a connection. */
export function countingPool(db) {
  const real = db.newPool();
  const pool = { queries: 0, query: (statement) => (pool.queries++, real.query(statement)), connect: (done) => real.connect(done) };
  return pool;
}

/** A database with nothing in it. */
export async function bareDatabase(t, host = process.env.PGHOST, options = '') {
  const database = `test_${process.pid}_${databases++}`;
  const admin = new Database(t, { host, database: 'postgres' });
  await admin.sql(`CREATE DATABASE ${database} STRATEGY file_copy ${options}`);
  await admin.pool.end();
  // Dropping it frees its filters' slots for later tests.
  if (host === process.env.PGHOST) {
    defer(t, async () => {
      const pool = new pg.Pool(admin.settings);
      await pool.query(`DROP DATABASE ${database} (FORCE)`).finally(() => pool.end());
    });
  }
  return admin.via({ database });
}

/** A database with the extension, in which `setup` has run. */
export async function newDatabase(t, setup = USERS, host = undefined) {
  const db = await bareDatabase(t, host);
  await db.sql(`CREATE EXTENSION namecheck; ${setup}`);
  return db;
}
