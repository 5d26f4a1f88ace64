// Downloads a filter sized for a billion names, twice, and sees what that does to the process.

import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';

import { Namecheck } from 'namecheck';

import { owner, percent, setting, unusedNames } from './common.js';

const WATCH = `SELECT namecheck_watch('users', 'name', capacity => ${setting('CAPACITY')})`;

// Skips the random wait before a download, which can last a minute.
Math.random = () => 0;

/**
 * Describes how late the event loop ran while waiting for something.
 * @param {() => Promise<unknown>} wait
 */
async function stalls(wait) {
  const delays = monitorEventLoopDelay({ resolution: 1 });
  delays.enable();
  await wait();
  delays.disable();
  return `event loop delay ${(delays.percentile(99) / 1e6).toFixed(1)} ms at p99, ${(delays.max / 1e6).toFixed(1)} ms at most`;
}

/**
 * @param {string} title
 * @param {Namecheck} names
 * @param {number} baseline The process's memory with no mirror.
 */
async function download(title, names, baseline) {
  let started = 0;
  const delays = await stalls(async () => {
    while (names.stats().state !== 'downloading') {
      if (names.stats().state === 'over_memory') throw new Error(`${names.stats().detail}`);
      await sleep(1);
    }
    started = performance.now();
    await names.ready({ timeoutMs: 600_000 });
  });

  const { memoryBytes } = names.stats();
  const peak = process.resourceUsage().maxRSS * 1024 - baseline;
  console.log(
    `${title}: ${(memoryBytes / 1e6).toFixed(0)} MB in ${((performance.now() - started) / 1000).toFixed(1)} s; ` +
      `peak memory ${(peak / memoryBytes).toFixed(2)}x that; ${delays}`,
  );
}

await owner.query(WATCH);
await owner.query('SELECT namecheck_rebuild()');
console.log(`With no mirror: ${await stalls(() => sleep(2000))}`);

const baseline = process.memoryUsage.rss();
const names = new Namecheck(owner, { mirror: true });
await download('First download', names, baseline);
await owner.query(`ALTER TABLE users DISABLE TRIGGER ALL; ${WATCH}`);
await download('After a bypass', names, baseline);

const { rows } = await owner.query('SELECT name FROM users LIMIT 10000');
await names.ready();
if (rows.some((row) => names.certainlyAvailable(row.name))) throw new Error('a taken name was called available');

const unused = unusedNames();
let answered = 0;
for (const name of unused) {
  // A loop that never yielded would outlast the maximum lag.
  await names.ready();
  if (names.certainlyAvailable(name)) answered++;
}
console.log(`Free names answered locally: ${percent(answered / unused.length)}`);
await owner.end();
