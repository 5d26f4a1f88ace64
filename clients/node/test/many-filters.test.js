// Many small filters, as a sharded table has.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { newDatabase, waitUntil } from './databases.js';
import { tamperingPool } from './mirrors.js';

const TABLES = 60;

test('a download of many filters', async (t) => {
  const tables = Array.from({ length: TABLES }, (_, n) => `CREATE TABLE t${n} (name text UNIQUE); SELECT namecheck_watch('t${n}', 'name');`);
  const db = await newDatabase(t, tables.join(''));
  await db.sql('SELECT namecheck_rebuild()');
  await (await db.mirror({ maxLagMs: 600_000 })).close();

  await t.test('polls before the first and after the last', async () => {
    let polls = 0;
    const pool = tamperingPool(db, 'poll', (send) => (polls++, send()));
    const names = await db.mirror({ pool, maxLagMs: 600_000 });
    assert(names.stats().downloads >= TABLES);
    assert(polls <= 2, `it took ${polls} polls`);
  });

  await t.test('reads more than one between polls that outlast their interval', async () => {
    let polls = 0;
    const pool = tamperingPool(db, 'poll', (send) => (polls++, sleep(110).then(send)));
    const names = db.startMirror({ pool, maxLagMs: 300 });
    await waitUntil(() => names.stats().downloads >= TABLES);
    assert(polls < TABLES / 2, `it took ${polls} polls`);
  });
});
