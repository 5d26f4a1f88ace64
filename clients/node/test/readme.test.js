// Runs a page's examples as one program, and checks each `// => value`.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';

import { bareDatabase } from './databases.js';

function blocks(page, language) {
  return [...page.matchAll(RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms'))].map(([, text]) => text).join('');
}

async function runExamples(t, page) {
  const db = await bareDatabase(t);
  await db.sql(blocks(page, 'sql'));

  const program = blocks(page, 'js').replace(/^(.*); \/\/ => (.*)$/gm, 'assert.equal($1, $2);');
  assert(program.match(/assert/g).length >= 3);
  execFileSync(process.execPath, ['--input-type=module'], {
    input: `import assert from 'node:assert/strict'; ${program}`,
    env: { ...process.env, PGDATABASE: db.settings.database },
    timeout: 60_000,
  });
}

test("the README's examples", (t) =>
  runExamples(t, readFileSync(new URL('../node_modules/namecheck/README.md', import.meta.url), 'utf8')));

// The SQL of a follower is for another server.
test('the policy alone, with no extension', (t) =>
  runExamples(t, readFileSync(new URL('../hosted.md', import.meta.url), 'utf8').split('\n## A follower\n')[0]));

// The later sections' SQL is not needed, and test/t/301_docs_manual.pl runs it.
test("the manual's sign-up", (t) =>
  runExamples(t, readFileSync(new URL('../application.md', import.meta.url), 'utf8').split('\n## The check\n')[0]));
