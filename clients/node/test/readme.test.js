// Runs the README's examples as one program, and checks each `// => value`.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';

import { bareDatabase } from './databases.js';

const page = readFileSync(new URL('../node_modules/namecheck/README.md', import.meta.url), 'utf8');

function blocks(language) {
  return [...page.matchAll(RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms'))].map(([, text]) => text).join('');
}

test("the README's examples", async (t) => {
  const db = await bareDatabase(t);
  await db.sql(blocks('sql'));

  const program = blocks('js').replace(/^(.*); \/\/ => (.*)$/gm, 'assert.equal($1, $2);');
  assert(program.match(/assert/g).length > 5);
  execFileSync(process.execPath, ['--input-type=module'], {
    input: `import assert from 'node:assert/strict'; ${program}`,
    env: { ...process.env, PGDATABASE: db.settings.database },
    timeout: 60_000,
  });
});
