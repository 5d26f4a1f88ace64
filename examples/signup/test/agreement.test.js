// The browser repeats username_normalize() and the rules, so the two must be held to one answer.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { attach, stateOf } from '../public/namecheck.js';
import { createDatabase, launchBrowser, serve } from './support.js';

const NAMES_PER_RULE_SET = 3000;
const RULE_SETS = [
  { title: 'the default rules', set: '', letters: 'abkxz019' },
  { title: 'capitals allowed', set: ", alphabet => 'a-zA-Z0-9', separators => '_'", letters: 'abkKZ09' },
  { title: 'German', set: ", alphabet => 'a-zäöüßå', min_length => 2, max_length => 8", letters: 'asuäöüßÄÜå' },
  { title: 'Greek and Cyrillic', set: ", alphabet => 'α-ωά-ίа-яё', separators => '·;'", letters: 'ασςωΣΩάайёЯЁ' },
  { title: 'beyond the BMP', set: ", alphabet => 'a-z𐐨-𐑏一-龥가-힣', separators => '-😀', max_length => 6", letters: 'a𐐨𐐀名豈한😀' },
  { title: 'a folded column', set: ", alphabet => 'a-zäß0-9'", letters: 'abkKZäÄß0', fold: 'lower' },
  { title: 'no rules', letters: 'abKü' },
];

const AWKWARD = [
  ...'._-._-·;!"\'\\$&<%{}~ ',
  ...'\t\n\r\v\f\x01\x1f\x7f\x85\xa0\xa1\xad\u061c\u1680\u180e\u2000\u200b\u200f\u2010\u2028\u202f\u2030\u205f\u206f\u3000\ufeff',
  ...'\u034f\u2800\u3164\u{e0001}\ufe0f',
  // Case mappings that go one way, or to several characters.
  ...'KSIİıſßẞµΣςǅǆᾈᾀŉϴ',
  // NFC turns each into another character: Kelvin, Angstrom, Ohm, and so on.
  ...'\u212a\u212b\u2126\u037e\u0387\u1f71\uf900\u0344',
  ...['u\u0308', 'A\u030a', 'и\u0306', 'J\u030c', '\u0301', '\u1112\u1161\u11ab'],
  ...'аＡéשي名😀𐐀\ufffd\u{10ffff}',
];

/** Mostly the rule set's own letters, so that names get past the first rules and meet the later ones. */
function seededNames(letters) {
  let seed = 8;
  const random = (bound) => (seed = (seed * 48_271) % 2_147_483_647) % bound;
  const pick = (choices) => choices[random(choices.length)];
  const names = Array.from({ length: NAMES_PER_RULE_SET }, () => {
    const length = random(10) === 0 ? 28 + random(5) : random(9);
    return Array.from({ length }, () => (random(6) === 0 ? pick(AWKWARD) : pick([...letters]))).join('');
  });
  const atTheByteLimit = [2048, 2049].map((length) => ` ${'Ü'.repeat(length)} `);
  const tooLong = letters[0].repeat(31);
  return [...names, tooLong, ...AWKWARD.flatMap((odd) => [`${odd}aa`, `aa${odd}`]), ...atTheByteLimit];
}

/** Runs in the page. */
async function browserVerdicts({ names, rules }) {
  const { judge, normalize } = await import('/namecheck.js');
  const verdict = (name) => {
    const refusal = judge(name, rules);
    return refusal && [refusal.reason, refusal.message];
  };
  return names.map((name) => {
    const normalized = normalize(name, rules);
    return { name, verdict: verdict(name), normalized, normalized_verdict: verdict(normalized) };
  });
}

// Only the database knows look-alikes, so that part of its message is left out.
const MESSAGE = `regexp_replace(message, ', which only looks like "..?"( \\(U\\+\\w+\\))?', '')`;
const DATABASE_VERDICTS = `
  SELECT name,
         (SELECT ARRAY[reason, ${MESSAGE}] FROM username_check(name, $2) WHERE decided_by = 'rules') AS verdict,
         normalized,
         (SELECT ARRAY[reason, ${MESSAGE}] FROM username_check(normalized, $2) WHERE decided_by = 'rules')
           AS normalized_verdict
  FROM unnest($1::text[]) WITH ORDINALITY AS names (name, position), username_normalize(name, $2) AS normalized
  ORDER BY position`;

/** The database names no script if the refused letter is of that script, so such advice is left out. */
function withoutScripts(row) {
  const advice = / (Use [^]*(letters|Hangul)[^]*|Remove or replace it\.)$/;
  const strip = (verdict) => verdict?.map((text) => text.replace(advice, ''));
  return { ...row, verdict: strip(row.verdict), normalized_verdict: strip(row.normalized_verdict) };
}

test('the browser and the database agree', async (t) => {
  const { sql, url } = await createDatabase('agreement', []);
  const { origin } = await serve(t, url(), { mirror: false });
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(origin);

  for (const [i, { title, set, letters, fold }] of RULE_SETS.entries()) {
    await t.test(title, async () => {
      const namespace = `names_${i}`;
      await sql(`CREATE TABLE ${namespace} (name text UNIQUE)`);
      await sql(`SELECT namecheck_watch('${namespace}', 'name', $1, fold => $2)`, [namespace, fold]);
      if (set !== undefined) await sql(`SELECT namecheck_set_rules($1${set})`, [namespace]);
      const [{ rules }] = await sql('SELECT namecheck_rules($1) AS rules', [namespace]);

      const names = seededNames(letters);
      const expected = await sql(DATABASE_VERDICTS, [names, namespace]);
      const actual = await page.evaluate(browserVerdicts, { names, rules });
      // A mix of scripts is left to the server, so the browser passes it or finds a later fault.
      const comparable = expected.flatMap((row, n) =>
        [row.verdict?.[0], row.normalized_verdict?.[0]].includes('mixed_scripts') ? [] : [n],
      );
      comparable.forEach((n) => assert.deepEqual(withoutScripts(actual[n]), withoutScripts(expected[n])));

      const outcomes = new Set(comparable.map((n) => expected[n].verdict?.[0]));
      assert.equal(outcomes.size, rules ? 5 : 1, 'the names must meet every rule, and some must pass');
    });
  }
});

test('with languages, the browser refuses nothing that the server would convert', async () => {
  const { sql } = await createDatabase('languages', []);
  await sql("SELECT namecheck_set_option('languages', 'tr, fa')");
  const [{ rules }] = await sql('SELECT namecheck_rules() AS rules');

  for (const typed of ['IŞIK', 'علي١٣']) {
    const input = Object.assign(new EventTarget(), { value: typed });
    const states = [];
    attach(/** @type {any} */ (input), { rules, onChange: (state) => states.push(state) }).detach();
    assert.deepEqual(states, [{ status: 'waiting', name: typed }]);
  }
});

test('each reason that only the database knows has its status', async () => {
  const { sql } = await createDatabase('reasons', ['maria']);
  await sql("SELECT username_hold('kept', 'a rival')");
  await sql("SELECT namecheck_set_option('patterns', $1)", ['[{"pattern": "[a-z].*", "message": "Start with a letter."}]']);
  for (const [name, reason, status] of [
    ['quillfox', 'available', 'available'],
    ['maria', 'taken', 'taken'],
    ['admin', 'reserved', 'taken'],
    ['kept', 'held', 'taken'],
    ['rnaria', 'too_similar', 'taken'],
    ['scam', 'blocked', 'invalid'],
    ['1337', 'bad_format', 'invalid'],
  ]) {
    const [answer] = await sql('SELECT * FROM username_check($1)', [name]);
    assert.deepEqual([answer.reason, stateOf(name, answer, 0).status], [reason, status]);
  }
});
