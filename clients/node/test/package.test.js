// The packed client, as a project outside the checkout gets it.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { test } from 'node:test';
import { runInNewContext } from 'node:vm';

import { buildSync } from 'esbuild';

import { defer, newDatabase } from './databases.js';

const app = new URL('..', import.meta.url).pathname;

function newFolder(t) {
  const folder = mkdtempSync(`${tmpdir()}/namecheck-package.`);
  defer(t, () => rmSync(folder, { recursive: true }));
  return folder;
}

function bundle(contents, options) {
  const { outputFiles, warnings } = buildSync({ stdin: { contents, resolveDir: app }, bundle: true, write: false, ...options });
  assert.deepEqual(warnings, []);
  return outputFiles[0].text;
}

test('the package is the installed one', () => {
  assert.match(createRequire(import.meta.url).resolve('namecheck'), /\/app\/node_modules\/namecheck\//);
});

test('it installs with no compiler, no shell and no other package', (t) => {
  const cwd = newFolder(t);
  const npm = execFileSync('sh', ['-c', 'realpath "$(command -v npm)"'], { encoding: 'utf8' }).trim();
  const archive = app + readdirSync(app).find((file) => file.endsWith('.tgz'));
  const node = (...args) => execFileSync(process.execPath, args, { cwd, env: { HOME: cwd, PATH: cwd }, encoding: 'utf8' });

  node(npm, 'install', '--offline', '--no-audit', '--prefix', cwd, archive);
  assert.deepEqual(readdirSync(`${cwd}/node_modules`).filter((name) => !name.startsWith('.')), ['namecheck']);
  assert.equal(node('-e', "import('namecheck').then(({ Policy }) => console.log(new Policy({ min_length: 3 }).check('al').reason))"), 'too_short\n');
});

test("a Policy runs from a bundle with esbuild's defaults, with none of Node's globals", () => {
  const context = { TextEncoder, TextDecoder, atob };
  runInNewContext(bundle("import { Policy } from 'namecheck'; globalThis.reason = new Policy({ min_length: 3 }).check('al').reason"), context);
  assert.equal(context.reason, 'too_short');
});

test('a mirror runs from a bundle for Node, with no other file', async (t) => {
  const db = await newDatabase(t);
  const program = `
    import { Namecheck } from 'namecheck';
    import pg from 'pg';
    const pool = new pg.Pool();
    const names = new Namecheck(pool, { mirror: true, maxLagMs: 60_000 });
    names.ready().then(() => names.check('bob')).then(({ decidedBy }) => console.log(decidedBy))
      .then(() => names.close()).then(() => pool.end());`;
  const output = execFileSync(process.execPath, {
    input: bundle(program, { platform: 'node' }),
    cwd: newFolder(t),
    env: { ...process.env, PGDATABASE: db.settings.database },
    encoding: 'utf8',
  });
  assert.equal(output, 'mirror\n');
});
