// A policy with no database, beside the server with the same document.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { Policy } from 'namecheck';

import { newDatabase } from './databases.js';
import { LISTED, Names, POLICIES } from './names.js';

const EMPTY = "CREATE TABLE users (name text UNIQUE); SELECT namecheck_watch('users', 'name')";

for (const [title, document] of Object.entries(POLICIES)) {
  test(`the server's answers, for ${title}`, async (t) => {
    const db = await newDatabase(t, EMPTY);
    await db.sql('SELECT namecheck_apply($1)', document);
    const [names, policy] = [db.client(), new Policy(document)];
    const random = new Names(1);
    const bases = [...LISTED, ...random.words(100)];

    for (const language of [null, 'fa', 'sv,de;q=0.8']) {
      const typed = ['', 'x'.repeat(50_000), ...Array.from({ length: 500 }, () => random.vary(random.pick(bases)))];
      const expected = await Promise.all(typed.map((name) => names.check(name, { language })));
      const normal = await db.value('SELECT array_agg(username_normalize(name)) FROM unnest($1::text[]) name', typed);
      for (const [n, name] of typed.entries()) {
        assert.deepEqual({ ...policy.check(name, { language }), decidedBy: '' }, { ...expected[n], decidedBy: '' }, name);
        assert.equal(policy.normalize(name), normal[n]);
      }
    }

    const suggestions = ['maria', 'admin', 'John Smith', 'Jörg', 'علی'].flatMap((name) => policy.suggest(name, { count: 4 }));
    assert(suggestions.length >= 8);
    for (const name of suggestions) assert((await names.check(name)).available, name);
  });
}

test("patterns in PostgreSQL's syntax", async (t) => {
  const db = await newDatabase(t, EMPTY);
  const patterns = String.raw`[[:alpha:]][[:alnum:]_]* (?i)[a-c]+ \w+ [\w.]+ \Aa.*\Z .*\mb.* .*a\M.* .*\yb.* a\Y.* \W+
    [^[:digit:]].* a\_b a\-b []a]+ [^]a]+ a] (.)\1 (?!ab).* a|ab [[:upper:][:punct:]]+ a.b a{2,} \u0061+`.split(/\s+/);
  const typed = ['a', 'aa', 'ab', 'Ab', 'A!', 'a_b', 'a-b', 'a.b', 'a\nb', 'a]', '1a', 'éa', 'éb', 'علی', '..', 'a😀b'];
  for (const pattern of patterns) {
    const policy = new Policy({ patterns: [{ pattern }] });
    const matching = await db.sql("SELECT name FROM unnest($1::text[]) name WHERE name ~ ('^(?:' || $2 || ')$') OR false", typed, pattern.replace('(?i)', ''));
    const expected = pattern.startsWith('(?i)') ? ['a', 'aa', 'ab', 'Ab'] : matching.map(({ name }) => name);
    assert.deepEqual(typed.filter((name) => policy.check(name).available), expected, pattern);
  }
  for (const pattern of ['(', 'a)(b', '[[.a.]]', '(?x)a']) assert.throws(() => new Policy({ patterns: [{ pattern }] }), { code: '2201B' });
});

test('bad documents and arguments', () => {
  const policy = new Policy('{"preset": "handle"}', { language: 'de' });
  for (let round = 0; round < 1000; round++) {
    for (const document of ['{', [], { preset: 'none such' }, { min_length: 'x' }, { reserved: [{}] }, { reserverd: [] }]) {
      assert.throws(() => new Policy(document), { code: /^22/ });
    }
  }
  for (const document of [undefined, null, 7]) assert.throws(() => new Policy(document), TypeError);
  assert.throws(() => policy.check(7), /the name must be a string/);
  assert.throws(() => policy.check('bob', { scope: {} }), /no option "scope"/);
  assert.throws(() => policy.suggest('bob', { count: 2 ** 32 + 1 }), RangeError);

  assert.equal(policy.check('al').message, 'Bitte mindestens 3 Zeichen verwenden.');
  assert.deepEqual(policy.check('a😀\ud800').details, { character: '\ud800', position: 3 });
  assert.equal(policy.check('x'.repeat(20_000_000)).reason, 'too_long');
  assert.deepEqual([policy.normalize('a\0'), policy.suggest('a\0')], ['a\0', []]);
});

test('many policies keep apart', () => {
  const policies = Array.from({ length: 2000 }, (_, n) => new Policy({ reserved: [`name${n}`], patterns: [{ pattern: `n.*${n}` }] }));
  for (const [n, policy] of policies.entries()) {
    const reasons = [`name${n}`, `new${n}`, 'other'].map((name) => policy.check(name).reason);
    assert.deepEqual(reasons, ['reserved', 'available', 'bad_format']);
  }
});
