// The mirror's tuned code, beside the manual's words written out plainly. This reaches cases that no small server gives.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { Filter } from '../node_modules/namecheck/src/mirror/filter.js';
import { Tests } from '../node_modules/namecheck/src/mirror/tests.js';
import { Random } from './random.js';

/** A hash's block, as bytes, and its number, by docs/bloom.md. */
function blockOf(hash, { shift, probes, blocks }) {
  const bytes = Buffer.alloc(2 ** (shift - 3));
  for (let i = 0, state = hash, seed; i < probes; i++) {
    if (i % 8 === 0) state = BigInt.asUintN(64, state * 0xf1357aea2e62a9c5n);
    seed = i % 8 === 0 ? state >> 32n : BigInt.asUintN(32, seed * 0x93d765ddn);
    const position = Number(seed >> BigInt(32 - shift));
    bytes[position >> 3] |= 1 << (position & 7);
  }
  return { bytes, number: Number((hash * BigInt(blocks)) >> 64n) };
}

// Pages that are never written take no memory.
for (const shape of [
  { shift: 9, probes: 6, blocks: 19_400_001 },
  { shift: 11, probes: 17, blocks: 12_000_007 },
]) {
  const bytes = shape.blocks * 2 ** (shape.shift - 3);

  test(`a filter of ${bytes} bytes, for a billion names`, (t) => {
    const random = new Random(shape.probes);
    const filter = new Filter({ ...shape, bytes });
    t.after(() => Filter.free([filter]));

    for (let n = 0; n < 2000; n++) {
      const written = Buffer.from(Array.from({ length: 8 }, () => random.below(256)));
      const mayContain = () => filter.mayContain(written.readInt32LE(4), written.readInt32LE(0));
      assert(!mayContain());

      const block = blockOf(written.readBigUInt64LE(), shape);
      filter.loaded = block.number * block.bytes.length;
      filter.append(block.bytes);
      assert(mayContain());
    }
  });
}

/** Whether a form's patterns or words match a name, by docs/mirror-protocol.md. */
function isListed(name, { characters, squeeze, classes, patterns, words }) {
  const codes = [...Buffer.from(name)];
  const spell = (start, end) => {
    const joined = codes.slice(start, end).reduce((text, code) => text + characters[code], '');
    return squeeze ? joined.replace(/(.)\1+/g, '$1') : joined;
  };
  const text = spell(0, codes.length);
  const edges = [0, codes.length];
  for (let i = 1; i < codes.length; i++) {
    if (classes[codes[i]] === '^' || classes[codes[i]] !== classes[codes[i - 1]]) edges.push(i);
  }

  return (
    patterns.some((pattern) => RegExp(`^${pattern.replaceAll('*', '.*')}$`).test(text)) ||
    edges.some((start) => edges.some((end) => start <= end && words.includes(spell(start, end))))
  );
}

test('patterns and words', () => {
  const random = new Random(1);
  const some = (most, make) => Array.from({ length: random.below(most + 1) }, make);
  const entry = (most) => some(most, () => random.pick('abc')).join('');
  const counts = { true: 0, false: 0 };

  for (let round = 0; round < 1000; round++) {
    const form = {
      characters: Array.from({ length: 128 }, () => entry(2)),
      classes: Array.from({ length: 128 }, () => random.pick('xxyy^')).join(''),
      squeeze: round % 2 === 0,
      patterns: some(2, () => random.pick(['', '*']) + entry(5) + random.pick(['', '*'])),
      words: some(3, () => entry(4)),
      filters: [],
    };
    const tests = new Tests({ max_length: 7, rules: null, forms: [form] }, []);
    for (let n = 0; n < 30; n++) {
      const name = `n${some(6, () => random.pick('abcdefgh')).join('')}`;
      const listed = isListed(name, form);
      assert.equal(tests.pass(name), !listed, `"${name}" in round ${round}`);
      counts[listed]++;
    }
  }
  assert(counts.true > 5000 && counts.false > 5000);
});
