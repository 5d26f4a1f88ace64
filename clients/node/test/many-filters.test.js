// Hundreds of small filters, as a sharded table has.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { Copy } from '../node_modules/namecheck/src/mirror/copy.js';
import { Filter } from '../node_modules/namecheck/src/mirror/filter.js';
import { waitUntil } from './databases.js';
import { tamperingPool } from './mirrors.js';
import { shardedDatabase, SHARDS } from './shards.js';

test('a download of many filters', async (t) => {
  const db = await shardedDatabase(t);
  await (await db.mirror({ maxLagMs: 600_000 })).close();

  await t.test('polls before the first and after the last', async () => {
    let polls = 0;
    const pool = tamperingPool(db, 'poll', (send) => (polls++, send()));
    const names = await db.mirror({ pool, maxLagMs: 600_000 });
    assert(names.stats().downloads > SHARDS);
    assert.equal(polls, 2);
  });

  await t.test('reads more than one between polls that outlast their interval', async () => {
    let polls = 0;
    const pool = tamperingPool(db, 'poll', (send) => (polls++, sleep(110).then(send)));
    const names = db.startMirror({ pool, maxLagMs: 300 });
    await waitUntil(() => names.stats().downloads > SHARDS);
    assert(polls < SHARDS / 2, `it took ${polls} polls`);
  });
});

test('a poll with some hashes for each of many filters lets the event loop turn', async () => {
  const copy = new Copy();
  copy.filters = Array.from({ length: SHARDS }, () => new Filter({ shift: 9, probes: 6, blocks: 1, bytes: 64 }));
  let hasTurned = false;
  setImmediate(() => (hasTurned = true));
  await copy.advance({ cursor: Buffer.of(1), hashes: copy.filters.map(() => Buffer.alloc(8 * 1000)) });
  assert(hasTurned);
});
