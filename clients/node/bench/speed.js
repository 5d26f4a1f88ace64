// Free names through the mirror, beside username_check from the same client.

import { createRequire } from 'node:module';

import { Namecheck } from 'namecheck';

import { owner, percent, quantile, UNUSED } from './common.js';

const ROUNDS = 7;
const DATABASE_NAMES = 2000;

/** @type {string[]} */
const BLOCKLIST = createRequire(import.meta.url)('naughty-words/en.json');

/**
 * The mean time of a check, each awaited before the next.
 * @param {(name: string) => Promise<unknown>} check
 * @param {string[]} names
 */
async function microseconds(check, names) {
  const started = performance.now();
  for (const name of names) await check(name);
  return ((performance.now() - started) * 1000) / names.length;
}

/**
 * The quickest way to ask the database, which the client forgoes so as to work through any pooler.
 * @param {string} name
 */
function checkPrepared(name) {
  return owner.query({ name: 'check', text: 'SELECT * FROM username_check($1)', values: [name] });
}

/**
 * @param {string} title
 * @param {string[]} cells
 */
function printRow(title, ...cells) {
  console.log(title.padEnd(22) + cells.map((cell) => cell.padStart(17)).join(''));
}

/**
 * Prints a row of medians, and returns the free names that the mirror passes on.
 * @param {string} title
 */
async function measure(title) {
  await owner.query('SELECT namecheck_rebuild()');
  const { rows } = await owner.query('SELECT name FROM unnest($1::text[]) name WHERE username_available(name)', [UNUSED]);
  const free = rows.map((row) => String(row.name));
  const few = free.slice(0, DATABASE_NAMES);

  // The long lag is for the loops that never yield to a poll.
  const patient = new Namecheck(owner, { mirror: true, maxLagMs: 600_000 });
  const mirrored = new Namecheck(owner, { mirror: true });
  const direct = new Namecheck(owner);
  await Promise.all([patient.ready(), mirrored.ready()]);
  const local = free.filter((name) => patient.certainlyAvailable(name));
  const passedOn = free.filter((name) => !patient.certainlyAvailable(name));

  /** @type {Record<'database' | 'prepared' | 'local' | 'any', number>[]} */
  const rounds = [];
  while (rounds.length < ROUNDS) {
    rounds.push({
      local: await microseconds((name) => patient.check(name), local),
      prepared: await microseconds(checkPrepared, few),
      database: await microseconds((name) => direct.check(name), few),
      any: await microseconds((name) => mirrored.check(name), free),
    });
  }

  const median = (/** @type {(round: typeof rounds[0]) => number} */ of) => quantile(rounds.map(of), 0.5).toFixed(1);
  printRow(
    title,
    percent(mirrored.stats().localShare),
    `${median((round) => round.database)} us`,
    `${median((round) => round.prepared)} us`,
    `${median((round) => round.local)} us ${median((round) => round.database / round.local)}x`,
    `${median((round) => round.any)} us ${median((round) => round.database / round.any)}x`,
  );
  await Promise.all([patient.close(), mirrored.close()]);
  return passedOn;
}

printRow('', 'Answered locally', 'Database', 'If prepared', 'A local answer', 'Any free name');
await owner.query("SELECT namecheck_watch('users', 'name'), namecheck_set_rules()");
await measure('Rules');

await owner.query(`
  CREATE INDEX ON users (username_lookalike_key(name));
  SELECT namecheck_set_option('lookalikes', 'on');
  SELECT namecheck_reserve('{admin, root, help, support*, *_official}');
  SELECT username_hold('held' || n, 'holder' || n, '1 day') FROM generate_series(1, 1000) n`);
const before = new Set(await measure('+ look-alikes, holds'));

await owner.query('SELECT namecheck_block($1)', [BLOCKLIST]);
const sentOn = (await measure('+ blocklist')).filter((name) => !before.has(name));

const blocked = await owner.query("SELECT FROM unnest($1::text[]) name, username_check(name) WHERE reason = 'blocked'", [
  UNUSED,
]);
console.log(
  `The ${BLOCKLIST.length} words refuse ${blocked.rows.length} of ${UNUSED.length} unused names, and send another ` +
    `${sentOn.length} (${percent(sentOn.length / UNUSED.length)}) to the database, which calls them free.`,
);
await owner.end();
