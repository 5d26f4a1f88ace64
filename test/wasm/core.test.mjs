// Runs the core as WebAssembly.  run.sh builds the module, and names it in MODULE.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';

const compiled = new WebAssembly.Module(readFileSync(process.env.MODULE));

// Returns a function that calls an export of a new instance with strings.
function instantiate() {
  let seed = 1;
  const env = {
    raise_error(message) { throw new Error(read(message)); },
    random_below(limit) { return (seed = seed * 48271 % 2147483647) % limit; },
  };
  const { exports } = new WebAssembly.Instance(compiled, { env });

  function read(address) {
    const bytes = Buffer.from(exports.memory.buffer, address);
    return bytes.toString('utf8', 0, bytes.indexOf(0));
  }

  function write(string) {
    const address = exports.allocate(Buffer.byteLength(string) + 1);
    Buffer.from(exports.memory.buffer, address).write(string);
    return address;
  }

  exports._initialize();
  return (name, ...strings) => {
    const result = exports[name](...strings.map(write));
    return typeof result === 'number' ? read(result) : result;
  };
}

test('the core imports nothing from the system', () => {
  assert.deepEqual(WebAssembly.Module.imports(compiled).map(({ name }) => name).sort(), ['raise_error', 'random_below']);
});

test('a policy judges names and suggests others', () => {
  const call = instantiate();

  call('configure', 'a-z0-9а-я', '# Ours\r\nAcme*\r\ntoad\r\n');
  call('take', 'paypal');
  assert.equal(call('check', ' Мария '), 'That name is available.');
  assert.equal(call('check', 'pay.pa1'), 'That name is taken.');
  assert.equal(call('check', '4cme_inc'), 'That name is reserved.');
  assert.equal(call('check', 'big_t04d'), 'That name has a word that is not allowed.');
  assert.equal(call('check', 'ab'), 'Use at least 3 characters.');
  assert.equal(call('check', 'bob😀'), 'A name cannot contain "😀" (U+1F600). Use a-z, 0-9, Cyrillic letters, "." or "_".');
  assert.equal(call('suggest', 'José Núñez'), 'jose_nunez');
  assert.match(call('suggest', 'paypal'), /^paypal_?\d+$/);
  assert.equal(call('suggest', 'acme'), '');
});

test('languages give the alphabet, and tidy what keyboards type', () => {
  const call = instantiate();

  call('configure', 'a-z0-9', '');
  assert.match(call('set_languages', 'jp'), /"ja" for Japanese/);
  assert.equal(call('set_languages', 'tr, fa, ja, ru'), '');
  assert.deepEqual(['IŞIK', 'علي١٣', 'ｻｸﾗ１'].map((typed) => call('normalize', typed)), ['ışık', 'علی۱۳', 'サクラ1']);
  assert.equal(call('check', '𠮷田さくら'), 'That name is available.');
  assert.match(call('check', 'pаypal'), /another script/);
});

test('the filter misses no name, and rules out most others', () => {
  const call = instantiate();
  const names = (prefix) => Array.from({ length: 20000 }, (_, i) => prefix + i);
  const countTaken = (prefix) => names(prefix).filter((name) => call('check', name).includes('taken')).length;

  call('configure', 'a-z0-9', '');
  names('user').forEach((name) => call('take', name));
  assert.equal(countTaken('user'), 20000);
  assert.ok(countTaken('free') < 300);
});

test('an error becomes an exception', () => {
  assert.throws(() => instantiate()('configure', '[a-z]', ''), /looks like a regular expression/);
});

test('every code point has the skeleton that it has in native code', () => {
  assert.equal(BigInt.asUintN(64, instantiate()('digest_skeletons')), 0x9156804fcd54032cn);
});
