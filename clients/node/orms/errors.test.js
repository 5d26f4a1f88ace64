// verdictFromError, on every way in which Prisma and Drizzle report a refused write.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { before, test } from 'node:test';

import { drizzle } from 'drizzle-orm/node-postgres';
import { pgTable, text } from 'drizzle-orm/pg-core';
import { verdictFromError } from 'namecheck';

import { NEEDS_CITUS, startCluster } from './test/clusters.js';
import { defer, newDatabase, USERS } from './test/databases.js';
import { EVERY_POLICY, MISLEADING, REASONS, SHARDED_POLICY, SHARDED_REASONS } from './test/refusals.js';

const SCHEMA = `
  datasource db {
    provider = "postgresql"
    url      = "postgresql://unused"
  }
  generator client {
    provider   = "prisma-client-js"
    engineType = "client"
    output     = "generated"
  }
  model users {
    name  String
    email String @unique
  }`;

/** Loads the Rust query engine as WebAssembly, which is in Prisma's npm package. The native one would be a download. */
const RUST_ENGINE = `
  config.generator.config.engineType = 'library';
  config.engineWasm = {
    getRuntime: async () => require('@prisma/client/runtime/query_engine_bg.postgresql.js'),
    getQueryEngineWasmModule: () =>
      WebAssembly.compile(Buffer.from(require('@prisma/client/runtime/query_engine_bg.postgresql.wasm-base64.js').wasm, 'base64')),
  };
  exports.PrismaClient = require('@prisma/client/runtime/wasm-engine-edge.js').getPrismaClient(config);`;

before(() => {
  writeFileSync('errors.prisma', SCHEMA);
  execFileSync('npx', ['prisma', 'generate', '--schema', 'errors.prisma'], { stdio: 'pipe' });
  writeFileSync('generated/rust.js', readFileSync('generated/wasm.js', 'utf8') + RUST_ENGINE);

  writeFileSync('prisma7/errors.prisma', SCHEMA.replace(/^ *(url|engineType) .*$/gm, ''));
  const env = { ...process.env, PRISMA_SCHEMA_ENGINE_BINARY: '/bin/false' };
  execFileSync('npx', ['prisma', 'generate', '--schema', 'errors.prisma'], { cwd: 'prisma7', env, stdio: 'pipe' });
});

async function prismaWrites(t, db, file) {
  const { PrismaClient } = await import(file);
  const { PrismaPg } = createRequire(new URL(file, import.meta.url))('@prisma/adapter-pg');
  const prisma = new PrismaClient({ adapter: new PrismaPg(db.settings) });
  defer(t, () => prisma.$disconnect());
  return {
    create: (data) => prisma.users.create({ data }),
    createMany: (data) => prisma.users.createMany({ data: [data] }),
    transaction: (data) => prisma.$transaction((tx) => tx.users.create({ data })),
    raw: ({ name, email }) => prisma.$executeRaw`INSERT INTO users VALUES (${name}, ${email})`,
  };
}

const WRITES = {
  'Prisma 7': (t, db) => prismaWrites(t, db, './prisma7/generated/index.js'),
  "Prisma 6's Rust engine": (t, db) => prismaWrites(t, db, './generated/rust.js'),
  'Prisma 6 with no Rust engine': (t, db) => prismaWrites(t, db, './generated/index.js'),
  Drizzle(t, db) {
    const users = pgTable('users', { name: text(), email: text() });
    return {
      insert: (row) => drizzle(db.pool).insert(users).values(row),
      transaction: (row) => drizzle(db.pool).transaction((tx) => tx.insert(users).values(row)),
    };
  },
};

for (const [title, connect] of Object.entries(WRITES)) {
  test(title, async (t) => {
    const db = await newDatabase(t, `${USERS} ${EVERY_POLICY} ALTER TABLE users ADD CHECK (length(email) < 50)`);

    for (const [method, write] of Object.entries(await connect(t, db))) {
      const errorOf = (name, email) => write({ name, email }).then(assert.fail, (error) => error);
      const lacksKey = method === 'raw' || title === 'Prisma 7';
      const options = { column: 'name', constraints: lacksKey ? ['no_xn', 'users_name'] : ['no_xn'] };

      for (const name of Object.keys(REASONS)) {
        const verdict = verdictFromError(await errorOf(name, 'new@example.org'), options);
        assert.deepEqual(verdict, { ...(await db.client({ pool: db.pool }).check(name)), details: {} }, `${method}: ${name}`);
      }
      for (const email of ['alice@example.org', MISLEADING]) {
        assert.equal(verdictFromError(await errorOf('carol', email), options), null, `${method}: ${email}`);
      }
      assert.equal(verdictFromError(await errorOf('admin', 'new@example.org'), { column: 'email' }), null);
    }
  });
}

test("Prisma 7 gives no key, so a duplicate is known by its index's usual name", async (t) => {
  const db = await newDatabase(
    t,
    `CREATE TABLE users (name text UNIQUE, email text UNIQUE, display_name text GENERATED ALWAYS AS (left(email, 3)) STORED UNIQUE);
     INSERT INTO users VALUES ('alice', 'alice@example.org')`,
  );
  for (const [method, write] of Object.entries(await WRITES['Prisma 7'](t, db))) {
    const verdictOf = (name, email) => write({ name, email }).then(assert.fail, (error) => verdictFromError(error, { column: 'name' }));
    assert.equal((await verdictOf('alice', 'new@example.org'))?.reason, 'taken', method);
    assert.equal(await verdictOf('bob', 'alice@example.org'), null, method);
    assert.equal(await verdictOf('bob', 'alison@example.org'), null, method);
  }
});

test('on Citus', NEEDS_CITUS, async (t) => {
  const [db] = await startCluster(t);
  await db.sql(`
    CREATE TABLE users (name text PRIMARY KEY, email text CHECK (length(email) < 50));
    SELECT create_distributed_table('users', 'name'); SELECT namecheck_watch('users', 'name')`);
  for (const statement of SHARDED_POLICY) await db.sql(statement);

  for (const [title, connect] of Object.entries(WRITES)) {
    for (const [method, write] of Object.entries(await connect(t, db))) {
      const names = db.client({ pool: db.pool });
      const options = { column: 'name', constraints: ['no_xn', 'users_pkey'] };
      const verdictOf = (name, email) => write({ name, email }).then(assert.fail, (error) => verdictFromError(error, options));

      for (const name of Object.keys(SHARDED_REASONS)) {
        const expected = { ...(await names.check(name)), details: {} };
        assert.deepEqual(await verdictOf(name, 'new@example.org'), expected, `${title}, ${method}: ${name}`);
      }
      assert.equal(await verdictOf('carol', MISLEADING), null, `${title}, ${method}`);
    }
  }
});

// The native engine is not in the npm packages, so this error is made up, in the form that its source gives.
test("a raw query's duplicate, which Prisma's own driver reports by its detail alone", async (t) => {
  const db = await newDatabase(t);
  const { code, detail } = await db.refusal("INSERT INTO users VALUES ('ALICE')");
  const error = { code: 'P2010', meta: { code, message: detail } };
  assert.equal(verdictFromError(error, { column: 'name' }).reason, 'taken');
  assert.equal(verdictFromError(error, { column: 'email' }), null);
});
