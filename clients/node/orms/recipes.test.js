// Follows each recipe in a new project, as a role that is no superuser.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { test } from 'node:test';

import { bareDatabase, defer, waitUntil } from './test/databases.js';

const RECIPES = {
  Prisma: {
    folder: 'prisma7/Prisma',
    prelude: `export PRISMA_SCHEMA_ENGINE_BINARY=/bin/false
      npx() { if [[ $2 == generate ]]; then command npx "$@"; else (unset PRISMA_SCHEMA_ENGINE_BINARY; ../migrate.sh "\${@:2}"); fi; }`,
    insert: 'INSERT INTO "User" ("userName", email) VALUES ($1, $1)',
    addColumn: ['prisma/schema.prisma', '  email ', '  bio String?\n  email '],
    migrate: 'npx prisma migrate dev --name bio',
    migrations: 'prisma/migrations',
    deploy: 'npx prisma migrate deploy',
    push: 'npx prisma db push',
  },
  Drizzle: {
    folder: 'Drizzle',
    prelude: '',
    insert: 'INSERT INTO users (user_name, email) VALUES ($1, $1)',
    addColumn: ['schema.js', '  email:', '  bio: text(),\n    email:'],
    migrate: 'npx drizzle-kit generate --name bio; npx drizzle-kit migrate',
    migrations: 'drizzle',
    deploy: 'npx drizzle-kit migrate',
    push: 'npx drizzle-kit push',
  },
};

/** Writes a section's files in a folder, and returns its shell blocks. */
function startProject(title, folder) {
  const section = readFileSync('frameworks.md', 'utf8')
    .split(/^## /m)
    .find((each) => each.startsWith(`${title}\n`));
  const commands = [];
  for (const [, language, text] of section.matchAll(/^```(\w+)\n(.*?)^```/gms)) {
    if (language === 'sh') {
      commands.push(text);
    } else {
      const path = `${folder}/${/^(?:\/\/|--) (\S+)\n/.exec(text)[1]}`;
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, text);
    }
  }
  return commands;
}

async function appDatabase(t) {
  const db = await bareDatabase(t);
  const { database, host } = db.settings;
  await db.sql(`ALTER DATABASE ${database} OWNER TO app`);
  return Object.assign(db.via({ user: 'app' }), { url: `postgresql://app@localhost/${database}?host=${host}` });
}

for (const [title, { folder, prelude, ...recipe }] of Object.entries(RECIPES)) {
  function run(db, commands) {
    const env = { ...process.env, DATABASE_URL: db.url };
    const { status, stdout, stderr } = spawnSync('bash', ['-ec', `${prelude}\n${commands}`], { cwd: folder, env, encoding: 'utf8' });
    assert.equal(status, 0, `${commands}\n${stdout}${stderr}`);
  }

  function addColumn(name) {
    const [file, before, after] = recipe.addColumn;
    const path = `${folder}/${file}`;
    writeFileSync(path, readFileSync(path, 'utf8').replace(before, after.replace('bio', name)));
  }

  /** Asserts that the policy is enforced, the filter is in use, and the table has this column. */
  async function assertWorks(db, column) {
    assert.equal((await db.refusal(recipe.insert, 'admin')).constraint, 'namecheck_reserved');
    await waitUntil(async () => (await db.value("SELECT (namecheck.username_check('unused')).decided_by")) === 'filter');
    const columns = "SELECT count(*) FROM information_schema.columns WHERE table_schema = 'public' AND column_name = $1";
    assert.equal(await db.value(columns, column), '1');
  }

  test(title, async (t) => {
    const [withMigrations, withPush, ...unused] = startProject(title, folder);
    assert.deepEqual(unused, []);
    const db = await appDatabase(t);

    await t.test('the first migrations', async () => {
      run(db, withMigrations);
      await assertWorks(db, 'email');
    });

    await t.test('signing up', async (t) => {
      process.env.DATABASE_URL = db.url;
      const { signUp, suggest, pool } = await import(`./${folder}/sign-up.js`);
      defer(t, () => pool.end());

      assert.equal((await signUp(' Alice ', 'alice@example.org')).user.userName, 'alice');
      const reasons = { ALICE: 'taken', admin: 'reserved', al: 'too_short', 'a\0b': 'bad_character' };
      for (const [name, reason] of Object.entries(reasons)) assert.equal((await signUp(name, 'x')).refusal.reason, reason);
      await assert.rejects(signUp('bob', 'alice@example.org'));
      assert.equal(new Set((await suggest('alice')).map(({ name }) => name)).size, 3);

      const rival = await db.connect();
      await rival.query('BEGIN');
      await rival.query(recipe.insert, ['carol']);
      const losing = signUp('carol', 'carol@example.org');
      await waitUntil(() => db.value('SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND transactionid IS NOT NULL)'));
      await rival.query('COMMIT');
      assert.equal((await losing).refusal.reason, 'taken');
    });

    await t.test('a second migration', async () => {
      addColumn('bio');
      run(db, recipe.migrate);
      const entry = readdirSync(`${folder}/${recipe.migrations}`).find((each) => each.includes('_bio'));
      const file = entry.endsWith('.sql') ? entry : `${entry}/migration.sql`;
      assert.doesNotMatch(readFileSync(`${folder}/${recipe.migrations}/${file}`, 'utf8'), /DROP|namecheck/);
      await assertWorks(db, 'bio');
    });

    await t.test('a fresh deploy', async (t) => {
      const fresh = await appDatabase(t);
      run(fresh, recipe.deploy);
      await assertWorks(fresh, 'bio');
    });

    await t.test('a push to a new database, and another after a change', async (t) => {
      const pushed = await appDatabase(t);
      run(pushed, withPush);
      await assertWorks(pushed, 'bio');
      addColumn('city');
      run(pushed, recipe.push);
      await assertWorks(pushed, 'city');
    });
  });
}
