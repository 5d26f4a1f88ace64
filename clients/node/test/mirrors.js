// What the tests of mirrors share.

import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';

import { MAX_LAG_MS, waitUntil } from './databases.js';

/** Waits until the mirror calls a name available. */
export function answers(names, name = 'unused') {
  return waitUntil(() => names.certainlyAvailable(name));
}

/** A timer may fire a millisecond early. */
export function outlastLag() {
  return sleep(MAX_LAG_MS + 2);
}

/**
 * Asserts that a name which has just stopped being available is not called so once the lag has passed. A mirror that
 * says nothing would pass, so this goes on until it answers for a free name.
 */
export async function assertNoticed(names, name) {
  await outlastLag();
  await waitUntil(() => {
    const isAnswering = names.certainlyAvailable('unused');
    assert(!names.certainlyAvailable(name), `the mirror calls "${name}" available`);
    return isAnswering;
  });
}

/** Waits until the mirror says that a name is taken, with no query. */
export function remembers(names, name) {
  return waitUntil(async () => (await names.check(name)).decidedBy === 'cache');
}

/** Asserts that a name which has just become available is called so once the lag has passed, and while the mirror answers. */
export async function assertFreed(names, name) {
  await outlastLag();
  await waitUntil(async () => {
    const isAnswering = names.certainlyAvailable('unused');
    assert.equal((await names.check(name)).reason, 'available', name);
    return isAnswering;
  });
}

/** Takes a name that the mirror calls available, and sees the mirror follow. */
export async function signUp(db, names, name) {
  await answers(names, name);
  await db.sql('INSERT INTO users VALUES ($1)', name);
  await assertNoticed(names, name);
}

export function complainsOf(names, complaint) {
  return waitUntil(() => complaint.test(names.stats().detail));
}

/**
 * A pool whose connections pass each call of one of the protocol's functions through `change(send, query)`. That
 * returns the reply, or what stands in for it: a Buffer, or the description as an object. Set `change` to null to stop.
 */
export function tamperingPool(db, call, change = null) {
  const real = db.newPool();
  const [decode, encode] =
    call === 'describe'
      ? [JSON.parse, (reply) => (typeof reply === 'string' ? reply : JSON.stringify(reply))]
      : [(text) => Buffer.from(text, 'base64'), (reply) => reply && reply.toString('base64')];

  async function query(connection, statement) {
    const called = [...statement.text.matchAll(/namecheck_mirror_(\w+)/g)].at(-1)?.[1];
    if (called !== call || pool.change === null) return connection.query(statement);

    let row;
    const send = async () => decode((row = (await connection.query(statement)).rows[0]).reply);
    const reply = encode(await pool.change(send, statement));
    return { rows: [{ ...row, reply }] };
  }

  const wrap = (connection) => ({
    query: (statement) => query(connection, statement),
    release: (destroy) => connection.release(destroy),
    on: (...args) => connection.on(...args),
    off: (...args) => connection.off(...args),
  });

  const pool = {
    change,
    query: (statement) => real.query(statement),
    connect: (done) => real.connect((error, connection) => done(error, connection && wrap(connection))),
  };
  return pool;
}
