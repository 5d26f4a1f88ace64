// Filters that each cover a range of routing hashes, as a sharded table's do.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { hashtext } from '../node_modules/namecheck/src/mirror/hashtext.js';
import { Routes } from '../node_modules/namecheck/src/mirror/routes.js';
import { bareDatabase, waitUntil } from './databases.js';
import { answers } from './mirrors.js';
import { Random } from './random.js';
import { rangingPool, shardedDatabase, SHARDS } from './shards.js';

/** With so long a lag, a busy machine does not make a mirror pass names on. */
const PATIENT = { maxLagMs: 600_000 };

test("the routing hash is the server's", async (t) => {
  const db = await bareDatabase(t);
  const random = new Random(1);
  const texts = Array.from({ length: 71 * 20 }, (_, n) =>
    String.fromCharCode(...Array.from({ length: n % 71 }, () => 1 + random.below(127))),
  );
  for (const { text, hash } of await db.sql('SELECT text, hashtext(text) AS hash FROM unnest($1::text[]) text', texts)) {
    assert.equal(hashtext(Buffer.from(text)), hash, JSON.stringify(text));
  }
});

test('ranges that overlap, repeat and hold one hash', () => {
  const random = new Random(2);
  const texts = Array.from({ length: 8 }, (_, n) => Buffer.from(`name${n}`));
  const ends = [-(2 ** 31), 2 ** 31 - 1, ...texts.flatMap((text) => [-1, 0, 1].map((step) => hashtext(text) + step))];

  for (let round = 0; round < 500; round++) {
    const uses = Array.from({ length: random.below(12) }, () => ({
      filter: random.below(4),
      xor: random.pick('01'),
      range: random.below(5) > 0 ? [random.pick(ends), random.pick(ends)].sort((a, b) => a - b) : undefined,
    }));
    const label = ({ filter, xor }) => `${filter} ${xor}`;
    const routes = new Routes(uses, label);
    for (const text of texts) {
      const needed = uses.filter(({ range }) => !range || (range[0] <= hashtext(text) && hashtext(text) <= range[1]));
      assert.deepEqual(new Set(routes.targetsOf(text)), new Set(needed.map(label)), `in round ${round}`);
    }
  }
});

test('with no ranges, the text is not read and a repeated filter is probed once', () => {
  const routes = new Routes(Array(50).fill({ filter: 7, xor: '0' }), ({ filter }) => filter);
  assert.deepEqual(routes.targetsOf(null), [7]);
});

test('a sharded table', async (t) => {
  const db = await shardedDatabase(t);
  const taken = [...(await db.value('SELECT array_agg(name) FROM taken')), 'Kept', 'admin'];
  const strays = await db.value('SELECT array_agg(name) FROM edges WHERE is_stray');
  const free = Array.from({ length: 2000 }, (_, n) => `Free${n}`);
  const answered = (names, candidates) => candidates.filter((name) => names.certainlyAvailable(name));
  const names = await db.mirror({ pool: rangingPool(db), ...PATIENT });

  await t.test('no taken name is answered, on the edge of a range or elsewhere', () => {
    assert.deepEqual(answered(names, [...taken, ...taken.map((name) => name.toUpperCase())]), []);
  });

  await t.test('free names are answered', () => {
    assert(answered(names, free).length > 0.99 * free.length);
  });

  await t.test("only a name's own shard is consulted", async () => {
    assert.equal(strays.length, SHARDS / 2);
    assert.deepEqual(answered(names, strays), strays);
    assert.deepEqual(answered(await db.mirror(PATIENT), strays), []);
  });

  await t.test('a poll brings a new name to its shard', async () => {
    const names = await db.mirror({ pool: rangingPool(db), maxLagMs: 1000 });
    await answers(names, 'bob');
    const shard = await db.value("SELECT shard FROM shards WHERE kind = 'users' AND hashtext('bob') BETWEEN first AND last");
    await db.sql(`INSERT INTO ${shard} VALUES ('Bob')`);
    await waitUntil(() => answered(names, ['unused', 'bob', 'unused']).join() === 'unused,unused');
    await names.close();
  });

  await t.test('when one shard moves, the other filters are kept', async () => {
    const names = await db.mirror({ pool: rangingPool(db), maxLagMs: 1000 });
    const { downloads } = names.stats();
    await db.sql("DROP TABLE users0; SELECT add_shard(shards) FROM shards WHERE shard = 'users0'");
    await waitUntil(() => names.stats().downloads > downloads);
    await waitUntil(() => {
      const isAnswering = answered(names, strays).length === strays.length;
      assert.deepEqual(answered(names, taken), []);
      return isAnswering;
    });
    assert.equal(names.stats().downloads, downloads + 1);
  });
});
