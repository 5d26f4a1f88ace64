// Many mirrors of one server under writes. They share a process, so that one clock times the writes and the answers.

import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

import { Namecheck } from 'namecheck';
import pg from 'pg';

import { owner, percent, quantile, setting, unusedNames } from './common.js';

const MAX_LAG_MS = 1000;
const TICK_MS = 10;
/** One write in this many is followed at every tick, to time the mirrors. All are tested once the lag has passed. */
const TIMED_EVERY = 21;

/** @typedef {{ name: string, at: number }} Write A name that is gone, and when its statement had returned. */

/** @type {Write[]} */
const writes = [];
/** @type {(Write & { unaware: Namecheck[] })[]} */
let timed = [];
/** @type {number[]} For a timed write and a mirror, how long the name took to stop being called available. */
const lags = [];
const counts = { queries: 0, bytesRead: 0, pastLag: 0, stale: 0, free: 0, freeAnswered: 0 };

/** Counts the mirrors' queries, and the bytes of filters that they ask for. */
class CountingClient extends pg.Client {
  /** @type {(statement: any) => any} */
  query = (statement) => {
    counts.queries++;
    if (statement.text.includes('namecheck_mirror_read')) counts.bytesRead += statement.values[5];
    return super.query(statement);
  };
}

function startMirror() {
  const pool = new pg.Pool({ max: 1, application_name: 'mirror', Client: CountingClient });
  return { pool, names: new Namecheck(pool, { mirror: true, maxLagMs: MAX_LAG_MS }) };
}

/**
 * Sign-ups, a hold in ten, and a reservation in a thousand.
 * @param {number} number
 */
function statementFor(number) {
  if (number % 1000 === 999) return 'SELECT namecheck_reserve(ARRAY[$1])';
  if (number % 10 === 9) return "SELECT FROM username_hold($1, $1, '1 day') WHERE available";
  return 'INSERT INTO users VALUES ($1)';
}

/** Writes at the set rate, or as fast as one connection can. */
async function write() {
  for (let number = 0; performance.now() < ends; number++) {
    const early = started + (number * 1000) / setting('WRITES') - performance.now();
    if (early > 0) await sleep(early);

    const name = `fleet.${number}.user`;
    if ((await owner.query(statementFor(number), [name])).rowCount !== 1) throw new Error(`could not take ${name}`);
    const done = { name, at: performance.now() };
    writes.push(done);
    if (number % TIMED_EVERY === 0) timed.push({ ...done, unaware: mirrors });
  }
}

/** A rebuild halfway, which should cost the mirrors nothing. */
async function rebuild() {
  await sleep((ends - started) / 2);
  await owner.query("SELECT namecheck_rebuild()");
}

/**
 * Asks every mirror about a name that has been gone for longer than the lag.
 * @param {Write} write
 */
function testPromise({ name }) {
  counts.pastLag += mirrors.length;
  counts.stale += mirrors.filter((names) => names.certainlyAvailable(name)).length;
}

/** Questions the mirrors until the last write has been tested. */
async function question() {
  for (let tick = 0, tested = 0; isWriting || tested < writes.length; tick++) {
    await sleep(TICK_MS);
    for (const write of timed) {
      const unaware = write.unaware.filter((names) => names.certainlyAvailable(write.name));
      lags.push(...Array(write.unaware.length - unaware.length).fill(performance.now() - write.at));
      write.unaware = unaware;
    }
    timed = timed.filter(({ unaware }) => unaware.length > 0);

    const due = performance.now() - MAX_LAG_MS;
    while (tested < writes.length && writes[tested].at <= due) testPromise(writes[tested++]);
    // An older name too, which a later download might have lost.
    if (tested > 0) testPromise(writes[(tick * 7919) % tested]);

    // Mirrors that said nothing would keep the promise too.
    counts.free += mirrors.length;
    counts.freeAnswered += mirrors.filter((names, i) => names.certainlyAvailable(free[(tick + i * 499) % free.length])).length;
  }
}

/** The processor time of the mirrors' backends so far, in seconds. */
async function serverSeconds() {
  const { rows } = await owner.query("SELECT pid FROM pg_stat_activity WHERE application_name = 'mirror'");
  return rows.reduce((sum, { pid }) => sum + parseInt(readFileSync(`/proc/${pid}/schedstat`, 'utf8')), 0) / 1e9;
}

await owner.query(`
  SELECT namecheck_watch('users', 'name'), namecheck_set_rules(), namecheck_reserve('{admin}');
  SELECT username_hold('held', 'holder', '1 day')`);
await owner.query('SELECT namecheck_rebuild()');
const available = await owner.query('SELECT name FROM unnest($1::text[]) name WHERE username_available(name)', [unusedNames()]);
const free = available.rows.map((row) => String(row.name));

const launched = performance.now();
const fleet = Array.from({ length: setting('MIRRORS') }, startMirror);
const mirrors = fleet.map(({ names }) => names);
await Promise.all(mirrors.map((names) => names.ready({ timeoutMs: 600_000 })));
console.log(
  `${mirrors.length} mirrors of ${(mirrors[0].stats().memoryBytes / 1e6).toFixed(1)} MB were ready in ` +
    `${((performance.now() - launched) / 1000).toFixed(1)} s`,
);

const before = { seconds: await serverSeconds(), ...counts };
const started = performance.now();
const ends = started + 1000 * setting('DURATION');
let isWriting = true;
await Promise.all([write().then(() => (isWriting = false)), rebuild(), question()]);

const elapsed = (performance.now() - started) / 1000;
const queries = counts.queries - before.queries;
const busy = (await serverSeconds()) - before.seconds;
const kilobytes = (counts.bytesRead - before.bytesRead) / mirrors.length / 1000;
const lagAt = (/** @type {number} */ share) => `${quantile(lags, share).toFixed(0)} ms`;
console.log(`Writes: ${writes.length} in ${setting('DURATION')} s, and a rebuild; each mirror downloaded another ${kilobytes.toFixed(1)} kB
Lag from a write to a mirror's knowing, probed every ${TICK_MS} ms: median ${lagAt(0.5)}, p99 ${lagAt(0.99)}, greatest ${lagAt(1)}
The mirrors' load on the server: ${(queries / elapsed).toFixed(0)} queries a second at ${((busy / queries) * 1e6).toFixed(0)} us each, ${percent(busy / elapsed)} of a core
Free names answered locally: ${percent(counts.freeAnswered / counts.free)}
Answers staler than the promised ${MAX_LAG_MS} ms: ${counts.stale} of ${counts.pastLag}`);

await Promise.all(fleet.map(({ names, pool }) => names.close().then(() => pool.end())));
await owner.end();
if (counts.stale > 0 || counts.freeAnswered === 0) process.exitCode = 1;
