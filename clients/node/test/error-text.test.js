// Errors as Citus relays them, made without Citus.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { verdictFromError } from 'namecheck';

import { newDatabase, USERS } from './databases.js';
import { EVERY_POLICY, MISLEADING, REASONS } from './refusals.js';

/** Names the table as a shard, and adds a write whose error keeps only its text, and its code unless given another. */
const AS_SHARD = `
  ALTER TABLE users RENAME TO users_102008;
  ALTER INDEX users_name RENAME TO users_name_102008;
  CREATE FUNCTION relay(name text, email text DEFAULT NULL, code text DEFAULT NULL) RETURNS void LANGUAGE plpgsql AS $$
  DECLARE detail text;
  BEGIN
    INSERT INTO users_102008 VALUES (name, email);
  EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RAISE USING ERRCODE = coalesce(code, SQLSTATE), MESSAGE = SQLERRM, DETAIL = detail;
  END $$;`;

/** The worker's own code, and the one that Citus gives for a COPY. */
const CODES = [null, 'XX000'];

function relayed(db, name, email = null, code = null) {
  return db.refusal('SELECT relay($1, $2, $3)', name, email, code);
}

test("a relayed refusal has the check's verdict", async (t) => {
  const db = await newDatabase(t, USERS + EVERY_POLICY + AS_SHARD);
  for (const code of CODES) {
    const names = db.client();
    for (const name of Object.keys(REASONS)) {
      const error = await relayed(db, name, null, code);
      assert.equal(error.constraint, undefined);
      const expected = { ...(await names.check(name)), details: {} };
      assert.deepEqual(verdictFromError(error, { column: 'name', constraints: ['no_xn'] }), expected);
    }
  }
  assert.equal(verdictFromError(await relayed(db, 'admin'), { column: 'email' }), null);
  assert.equal(verdictFromError(await relayed(db, 'admin', null, 'P0001')), null);
});

test('in any language', async (t) => {
  const db = await newDatabase(t, `${USERS} ${EVERY_POLICY} ${AS_SHARD} ALTER FUNCTION relay SET namecheck.language = de`);
  for (const [name, reason] of Object.entries(REASONS)) {
    assert.equal(verdictFromError(await relayed(db, name), { column: 'name', constraints: ['no_xn'] }).reason, reason);
  }
  assert.equal(verdictFromError(await relayed(db, 'editors')).message, 'Dieser Name ist bereits vergeben.');
});

test('no value passes for the words of a refusal', async (t) => {
  const db = await newDatabase(t, `${USERS} ${AS_SHARD} ALTER TABLE users_102008 ADD CHECK (email !~ '^!')`);
  const options = { column: 'name', constraints: ['users_name', 'no_xn'] };
  const values = [MISLEADING, '(name)=(', 'new row for relation "users" violates check constraint "no_xn"'];
  for (const value of values) await db.sql('INSERT INTO users_102008 VALUES ($1, $1)', value);

  for (const code of CODES) {
    for (const value of values) {
      assert.equal(verdictFromError(await relayed(db, value, null, code), options).reason, 'taken');
      assert.equal(verdictFromError(await relayed(db, 'bob', value, code), options), null);
      assert.equal(verdictFromError(await relayed(db, `${value}2`, `!${value}`, code), options), null);
    }
  }

  // An application's own trigger may quote a value in its message.
  await db.sql(`CREATE FUNCTION object(text) RETURNS void LANGUAGE plpgsql
                AS $$ BEGIN RAISE check_violation USING MESSAGE = 'bad address: ' || $1; END $$`);
  for (const value of values) assert.equal(verdictFromError(await db.refusal('SELECT object($1)', value), options), null);
});

test("an index is known by its shard's name", async (t) => {
  const db = await newDatabase(t, USERS + AS_SHARD);
  const reasonOf = (error, name) => verdictFromError(error, { constraints: [name] })?.reason;
  const direct = (name, email) => db.refusal('INSERT INTO users_102008 VALUES ($1, $2)', name, email);

  for (const error of [await relayed(db, 'alice'), await direct('alice', null)]) {
    assert.equal(reasonOf(error, 'users_name'), 'taken');
    assert.equal(reasonOf(error, 'users'), undefined);
  }

  await db.sql('ALTER INDEX users_email_key RENAME TO users_name_2');
  assert.equal(reasonOf(await relayed(db, 'bob', 'alice@example.org'), 'users_name'), undefined);
  await db.sql('ALTER INDEX users_name_2 RENAME TO users_name_202401');
  assert.equal(reasonOf(await direct('bob', 'alice@example.org'), 'users_name'), undefined);

  // Citus cuts this name inside a character.
  const long = 'é'.repeat(30);
  const hash = await db.value("SELECT lpad(to_hex(hashtext($1)), 8, '0')", long);
  await db.sql(`ALTER INDEX users_name_102008 RENAME TO ${'é'.repeat(23)}_${hash}_102008`);
  assert.equal(reasonOf(await relayed(db, 'alice'), long), 'taken');
  assert.equal(reasonOf(await relayed(db, 'alice'), `${long}2`), undefined);
});
