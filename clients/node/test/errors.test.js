// From a refused write to a verdict.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { verdictFromError } from 'namecheck';

import { newDatabase, USERS } from './databases.js';
import { EVERY_POLICY, REASONS } from './refusals.js';

test("a refusal has the check's verdict", async (t) => {
  const db = await newDatabase(t, USERS + EVERY_POLICY);
  const names = db.client();
  for (const [name, reason] of Object.entries(REASONS)) {
    const error = await db.refusal('INSERT INTO users VALUES ($1)', name);
    const verdict = verdictFromError(error, { column: 'name', constraints: ['no_xn'] });
    assert.deepEqual(verdict, { ...(await names.check(name)), details: {} });
    assert.equal(verdict.reason, reason);
  }
});

test('and its message in any language', async (t) => {
  const db = await newDatabase(t, USERS + EVERY_POLICY);
  const names = db.client();
  for (const [name, reason] of Object.entries(REASONS)) {
    const error = await db.refusal("INSERT INTO users SELECT $1 FROM set_config('namecheck.language', 'fa', true)", name);
    const { message } = verdictFromError(error, { column: 'name', constraints: ['no_xn'], language: 'fa-IR' });
    assert.equal(message, (await names.check(name, { language: 'fa' })).message, reason);
    if (!error.constraint.startsWith('namecheck_')) assert.match(message, /\p{Script=Arabic}/u);
  }
});

test('only errors about the name count', async (t) => {
  const db = await newDatabase(
    t,
    `${USERS} SELECT namecheck_reserve('{admin}'); ALTER TABLE users ADD CHECK (visits >= 0);
     INSERT INTO users VALUES ('mallory', '(name)=(')`,
  );
  const duplicate = await db.refusal("INSERT INTO users VALUES ('ALICE')");
  assert.equal(verdictFromError(duplicate), null);
  assert.equal(verdictFromError(duplicate, { constraints: ['users_name'] }).reason, 'taken');
  assert.equal(verdictFromError(duplicate, { constraints: 'users_name_2' }), null);
  assert.equal(verdictFromError(duplicate, { column: 'lower' }), null);
  assert.throws(() => verdictFromError(duplicate, { constraint: 'users_name' }), /no option "constraint"/);

  const circular = new Error();
  circular.cause = circular;
  const others = [
    await db.refusal("INSERT INTO users VALUES ('bob', 'alice@example.org')"),
    await db.refusal("INSERT INTO users VALUES ('bob', '(name)=(')"),
    await db.refusal("INSERT INTO users VALUES ('bob', NULL, -1)"),
    await db.refusal('SELECT 1 / 0'),
    circular,
    'text',
    undefined,
  ];
  for (const other of others) assert.equal(verdictFromError(other, { column: 'name', constraints: ['users_name'] }), null);

  const wrapped = new Error('', { cause: await db.refusal("INSERT INTO users VALUES ('admin')") });
  assert.equal(verdictFromError(wrapped).reason, 'reserved');
  assert.equal(verdictFromError(wrapped, { column: 'email' }), null);
});

test('a quoted column in an expression', async (t) => {
  const db = await newDatabase(
    t,
    `CREATE TABLE t (team int, "User ""Name" varchar(9), pseudo_é text UNIQUE);
     CREATE UNIQUE INDEX ON t (team, replace(lower("User ""Name"), 'dot', ''))`,
  );
  const error = await db.refusal("INSERT INTO t VALUES (1, 'a'), (1, 'A')");
  assert.equal(verdictFromError(error, { column: 'User "Name' }).reason, 'taken');
  for (const column of ['text', 'dot', 'User', 'replace']) assert.equal(verdictFromError(error, { column }), null);

  const accented = await db.refusal("INSERT INTO t (pseudo_é) VALUES ('a'), ('a')");
  assert.equal(verdictFromError(accented, { column: 'pseudo_é' }).reason, 'taken');
});
