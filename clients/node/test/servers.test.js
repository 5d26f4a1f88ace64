// Poolers, standbys, restarts, failovers and load balancers.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { newDatabase, USERS, waitUntil } from './databases.js';
import { answers, assertFreed, assertNoticed, complainsOf, outlastLag, remembers, signUp, tamperingPool } from './mirrors.js';
import { Balancer, Server, throughPgBouncer } from './servers.js';

test('PgBouncer in transaction mode', async (t) => {
  const db = await throughPgBouncer(t, await newDatabase(t));
  const names = await db.mirror();
  await signUp(db, names, 'bob');
  assert((await names.hold('carol', 'one')).available);
  await assertNoticed(names, 'carol');
  assert((await names.check('carol', { holder: 'one' })).available);
  assert.equal((await names.check('carol')).reason, 'held');
  assert.equal(await db.value('SELECT count(*) FROM pg_prepared_statements'), '0');
});

test('a primary and its standby', async (t) => {
  const primary = new Server(t);
  const onPrimary = await newDatabase(t, USERS, primary.host);
  const standby = new Server(t, primary);
  const onStandby = onPrimary.via({ host: standby.host });

  async function replicate(statement) {
    await onPrimary.sql(statement);
    const position = await onPrimary.value('SELECT pg_current_wal_lsn()');
    await waitUntil(() => onStandby.value('SELECT pg_last_wal_replay_lsn() >= $1', position));
  }

  await t.test('a mirror of the standby', async () => {
    const names = await onStandby.mirror();
    const changes = {
      bob: "INSERT INTO users VALUES ('bob')",
      carol: "SELECT username_hold('carol', 'one')",
      admin: "SELECT namecheck_reserve('{admin}')",
    };
    for (const [name, change] of Object.entries(changes)) {
      await answers(names, name);
      await replicate(change);
      await assertNoticed(names, name);
    }
    await names.close();
  });

  await t.test('names that are freed, as a standby sees them', async () => {
    const names = await onStandby.mirror();
    const writer = await onPrimary.connect();
    writer.on('error', () => {});
    for (const change of ["DELETE FROM users WHERE name = 'dave'", "UPDATE users SET name = 'david' WHERE name = 'dave'"]) {
      await replicate("INSERT INTO users VALUES ('dave')");
      await assertNoticed(names, 'dave');
      assert.equal((await names.check('dave')).reason, 'taken');

      await writer.query(`BEGIN; ${change}`);
      await replicate('SELECT txid_current(), pg_switch_wal()');
      await outlastLag();
      assert.equal((await names.check('dave')).reason, 'taken');
      await writer.query('COMMIT');
      await replicate('SELECT');
      await assertFreed(names, 'dave');
    }
    await names.close();
  });

  const balancer = await Balancer.start(t, primary, standby);
  const pools = [onPrimary.pool, onStandby.pool];
  const nextPool = () => pools.reverse()[0];
  const alternating = {
    query: { query: (statement) => nextPool().query(statement), connect: (done) => nextPool().connect(done) },
    connection: onPrimary.newPool({ host: balancer.host }),
  };

  for (const [each, pool] of Object.entries(alternating)) {
    await t.test(`a balancer that alternates with each ${each} costs no download`, async () => {
      for (const db of [onPrimary, onStandby]) await (await db.mirror()).close();
      const names = await onPrimary.mirror({ pool });
      const { downloads } = names.stats();

      for (const name of [1, 2, 3, 4].map((number) => each + number)) {
        await answers(names, name);
        balancer.cut();
        await replicate(`INSERT INTO users VALUES ('${name}')`);
        await assertNoticed(names, name);
      }
      await replicate(`SELECT namecheck_block('{${each}}')`);
      await assertNoticed(names, `my.${each}`);
      assert.equal(names.stats().downloads, downloads);
      await names.close();
    });
  }

  /** Restarts a server between a rename and a sign-up that the mirror has not heard of, and counts the downloads that follow. */
  async function downloadsAfterRestart(server, db, mode) {
    const pool = tamperingPool(db, 'poll');
    const names = await db.mirror({ pool });
    const { downloads } = names.stats();
    const [freed, before, after] = ['freed', 'before', 'after'].map((when) => `${when}.${mode}.${server === primary ? 'primary' : 'standby'}`);
    await replicate(`INSERT INTO users VALUES ('${freed}')`);
    await assertNoticed(names, freed);
    await names.check(freed);
    for (const name of [before, after]) await answers(names, name);

    pool.change = () => Promise.reject(new Error('not yet'));
    await complainsOf(names, /not yet/);
    await replicate(`UPDATE users SET name = '${before}' WHERE name = '${freed}'`);
    server.control('restart', '-m', mode);
    // The pools must drop their dead connections first.
    for (const each of [onPrimary, onStandby]) await waitUntil(() => each.value('SELECT true').catch(() => false));
    await replicate(`INSERT INTO users VALUES ('${after}')`);
    pool.change = null;

    for (const name of [before, after]) await assertNoticed(names, name);
    await assertFreed(names, freed);
    await names.close();
    return names.stats().downloads - downloads;
  }

  await t.test('a clean restart costs no download', async () => {
    assert.equal(await downloadsAfterRestart(primary, onPrimary, 'fast'), 0);
  });

  await t.test('a crash costs one', async () => {
    assert((await downloadsAfterRestart(primary, onPrimary, 'immediate')) > 0);
  });

  await t.test("so does a standby's restart", async () => {
    assert((await downloadsAfterRestart(standby, onStandby, 'fast')) > 0);
  });

  await t.test('a failover', async () => {
    balancer.servers = [primary];
    const names = await onPrimary.via({ host: balancer.host }).mirror();
    // The standby never hears of this sign-up.
    standby.control('stop');
    await onPrimary.sql("INSERT INTO users VALUES ('lost')");
    await remembers(names, 'lost');
    primary.control('stop', '-m', 'immediate');
    standby.control('start');
    standby.control('promote');
    await waitUntil(() => onStandby.value('SELECT true').catch(() => false));
    balancer.servers = [standby];
    await onStandby.sql("INSERT INTO users VALUES ('erin')");
    await assertNoticed(names, 'erin');
    await assertFreed(names, 'lost');
    await signUp(onStandby, names, 'frank');
  });
});
