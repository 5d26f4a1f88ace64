// The ways in which applications set node-postgres up.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { verdictFromError } from 'namecheck';
import pg from 'pg';

import { newDatabase, USERS, waitUntil } from './databases.js';
import { assertNoticed, remembers, signUp } from './mirrors.js';

const DRIVERS = {
  'raw type parsers': { types: { getTypeParser: () => (text) => text } },
  'binary results': { binary: true },
  'pg-native': { Client: pg.native.Client },
  'bytea_output = escape': { options: '-c bytea_output=escape' },
};

for (const [title, settings] of Object.entries(DRIVERS)) {
  test(title, async (t) => {
    const db = await newDatabase(t, `${USERS} SELECT namecheck_set_rules()`);
    await db.sql('SELECT namecheck_rebuild()');
    const pool = db.newPool(settings);
    const [names, usual] = [db.client({ pool }), db.client()];

    const checkAll = (client) => Promise.all(['alice', 'bob', 'al', 'علی'].map((name) => client.check(name)));
    assert.equal((await names.check('alice')).available, false);
    assert.deepEqual(await checkAll(names), await checkAll(usual));
    assert.equal(await names.normalize(' Bob '), 'bob');
    assert.equal((await names.suggest('alice')).length, 5);
    assert.equal((await names.hold('alice', 'one')).available, false);
    assert.equal((await names.hold('carol', 'one')).available, true);
    assert.deepEqual([await names.release('carol', 'two'), await names.release('carol', 'one')], [false, true]);
    for (const [name, reason] of Object.entries({ alice: 'taken', al: 'too_short' })) {
      const error = await pool.query('INSERT INTO users VALUES ($1)', [name]).catch((error) => error);
      assert.equal(verdictFromError(error, { column: 'name' }).reason, reason);
    }

    const mirrored = await db.mirror({ pool });
    const { downloads } = mirrored.stats();
    for (const name of ['dave', 'erin']) await signUp(db, mirrored, name);
    await remembers(mirrored, 'dave');
    assert.equal(mirrored.stats().downloads, downloads);
    assert.deepEqual(db.warnings, []);
  });
}

test('polls behind a lock leave no backends waiting', async (t) => {
  const db = await newDatabase(t, `${USERS} SELECT username_hold('kept', 'one')`);
  let failures = 0;
  // A new backend has nothing cached, so each call reads the tables.
  const pool = db.newPool({ maxUses: 1 }).on('release', (error) => (failures += Number(Boolean(error))));
  const names = await db.mirror({ pool });

  const locker = await db.connect();
  const tables = "SELECT string_agg(oid::regclass::text, ', ') FROM pg_class WHERE relkind = 'r' AND oid >= 16384";
  await locker.query(`BEGIN; INSERT INTO users VALUES ('bob'); LOCK ${await db.value(tables)}`);
  await waitUntil(async () => {
    assert((await db.waitingBackends()) <= 1);
    return failures > 2;
  });
  await locker.query('COMMIT');
  await assertNoticed(names, 'bob');
});
