// Checks as people type them, beside a prepared probe of the index. Each argument is a database of bench/people.sh's.

import { Namecheck } from 'namecheck';
import pg from 'pg';

import { percent, quantile, setting } from './common.js';

const ROUNDS = 5;
const IN_FLIGHT = 64;
/** In one turn of a contender. A mirror never gets the same tries twice. */
const TRIES = 10_000;
/** Fewer for those that make a query each time. */
const QUERIES = 2500;
const SUGGESTIONS = 500;

/** @typedef {{ name: string, tenant: number, options: { scope: { tenant: number } } | undefined, taken: boolean }} Try */

/**
 * The mean time of a try, in microseconds.
 * @param {Try[]} tries
 * @param {number} inFlight
 * @param {(each: Try) => Promise<unknown>} ask
 */
async function time(tries, inFlight, ask) {
  let next = 0;
  async function work() {
    while (next < tries.length) await ask(tries[next++]);
  }
  const started = performance.now();
  await Promise.all(Array.from({ length: inFlight }, work));
  return ((performance.now() - started) * 1000) / tries.length;
}

/**
 * Returns one column of the table.
 * @param {string} database
 */
async function measure(database) {
  const pool = new pg.Pool({ database });
  const { rows } = await pool.query("SELECT name, tenant::int, scope <> '{}' AS scoped, taken FROM typed ORDER BY n");
  const isScoped = rows[0].scoped;
  /** @type {Try[]} */
  const typed = rows.map(({ name, tenant, taken }) => ({ name, tenant, taken, options: isScoped ? { scope: { tenant } } : undefined }));

  const direct = new Namecheck(pool);
  const mirrored = new Namecheck(pool, { mirror: true });
  const unprepared = new Namecheck(pool, { mirror: true, prepare: false });
  await Promise.all([mirrored.ready(), unprepared.ready()]);

  const text = `SELECT EXISTS (SELECT FROM users WHERE ${isScoped ? 'tenant = $2 AND' : ''} lower(username) = lower($1))`;
  /** @type {Record<string, (each: Try) => Promise<unknown>>} */
  const { probe, check, normalizeFirst, checkUnprepared, checkDirectly, suggest, suggestDirectly } = {
    probe: ({ name, tenant }) => pool.query({ name: 'probe', text, values: isScoped ? [name, tenant] : [name] }),
    check: async ({ name, options, taken }) => {
      if ((await mirrored.check(name, options)).available && taken) throw new Error(`"${name}" was called available`);
    },
    normalizeFirst: async ({ name, options }) => mirrored.check(await mirrored.normalize(name), options),
    checkUnprepared: ({ name, options }) => unprepared.check(name, options),
    checkDirectly: ({ name, options }) => direct.check(name, options),
    suggest: ({ name, options }) => mirrored.suggest(name, { count: 3, ...options }),
    suggestDirectly: ({ name, options }) => direct.suggest(name, { count: 3, ...options }),
  };

  let used = 0;
  const take = (/** @type {number} */ count) => typed.slice(used, (used += count));
  const earlier = take(setting('CHECKS'));
  for (const ask of [check, checkUnprepared]) await time(earlier, 4 * IN_FLIGHT, ask);
  await time(typed.slice(0, QUERIES), IN_FLIGHT, probe);
  const before = mirrored.stats();

  /** @type {Record<string, number>[]} */
  const rounds = [];
  while (rounds.length < ROUNDS) {
    const [alone, together, normalized] = [take(TRIES), take(TRIES), take(TRIES)];
    const taken = alone.filter((each) => each.taken).slice(0, SUGGESTIONS);
    rounds.push({
      alone: await time(alone, 1, check),
      probeAlone: await time(alone.slice(0, QUERIES), 1, probe),
      unprepared: await time(alone, 1, checkUnprepared),
      normalized: await time(normalized, 1, normalizeFirst),
      together: await time(together, IN_FLIGHT, check),
      probeTogether: await time(together.slice(0, QUERIES), IN_FLIGHT, probe),
      direct: await time(together, IN_FLIGHT, checkDirectly),
      suggest: await time(taken, 1, suggest),
      suggestDirectly: await time(taken, 1, suggestDirectly),
    });
  }
  const after = mirrored.stats();
  await Promise.all([mirrored.close(), unprepared.close()]);
  await pool.end();

  const median = (/** @type {(round: Record<string, number>) => number} */ of) => quantile(rounds.map(of), 0.5).toFixed(1);
  const alone = (/** @type {string} */ key) => `${median((round) => round[key])} us`;
  const beside = (/** @type {string} */ key, /** @type {string} */ rival) => `${alone(key)} ${median((round) => round[rival] / round[key])}x`;
  const local = after.fromMirror + after.fromCache - before.fromMirror - before.fromCache;
  return {
    'A mirror, one at a time': beside('alone', 'probeAlone'),
    'The same, prepare: false': beside('unprepared', 'probeAlone'),
    [`A mirror, ${IN_FLIGHT} in flight`]: beside('together', 'probeTogether'),
    'A mirror, normalize first': beside('normalized', 'probeAlone'),
    'Checks that it answers': percent(local / (after.checks - before.checks)),
    'Three suggestions': beside('suggest', 'suggestDirectly'),
    [`No mirror, ${IN_FLIGHT} in flight`]: beside('direct', 'probeTogether'),
    'The probe, one at a time': alone('probeAlone'),
    [`The probe, ${IN_FLIGHT} in flight`]: alone('probeTogether'),
  };
}

const databases = process.argv.slice(2);
/** @type {Record<string, string>[]} */
const columns = [];
for (const database of databases) columns.push(await measure(database));

const printRow = (/** @type {string} */ title, /** @type {string[]} */ cells) =>
  console.log(title.padEnd(28) + cells.map((cell) => cell.padStart(18)).join(''));
printRow('', databases);
for (const title of Object.keys(columns[0])) printRow(title, columns.map((column) => column[title]));
console.log(`\nAfter ${setting('CHECKS')} checks. Speeds are beside the probe, and for suggestions beside the server's.`);
