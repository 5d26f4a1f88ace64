// Runs the core as WebAssembly.  run.sh builds the module, and names it in MODULE.
// @ts-check

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';

const compiled = new WebAssembly.Module(readFileSync(process.env.MODULE ?? ''));

/** The smallest binding of src/core/client/client.h: one policy in an instance of its own. */
class Policy {
  /** @param {object} document */
  constructor(document) {
    /** @type {(test: number, name: number, length: number) => number} */
    const nc_binding_test = (index, name, length) => Number(this.patterns[index].test(this.read(name, length)));

    /** @type {any} */
    this.core = new WebAssembly.Instance(compiled, { env: { nc_binding_test } }).exports;
    this.core._initialize();
    this.client = this.call('policy', JSON.stringify(document));
    this.call('info', this.client);
    /** @type {RegExp[]} */
    this.patterns = JSON.parse(this.reply()).patterns.map((/** @type {string} */ s) => new RegExp(`^(?:${s})$`, 'su'));
  }

  /** @type {(address: number, length: number) => string} */
  read(address, length) {
    return Buffer.from(this.core.memory.buffer, address, length).toString();
  }

  /** @returns {string} */
  reply() {
    return this.read(this.core.nc_client_reply(), this.core.nc_client_reply_length());
  }

  /** @type {(name: string, ...values: (string | number)[]) => number} */
  call(name, ...values) {
    let address = this.core.nc_client_buffer(4096);
    const numbers = values.flatMap((value) => {
      if (typeof value === 'number') return [value];
      const length = Buffer.from(this.core.memory.buffer, address).write(value);
      address += length;
      return [address - length, length];
    });

    try {
      return this.core[`nc_client_${name}`](...numbers);
    } catch (trap) {
      assert.ok(trap instanceof WebAssembly.RuntimeError);
      throw Object.assign(new Error(), JSON.parse(this.reply()));
    }
  }

  /** @type {(name: string, language?: string) => any} */
  check(name, language = '') {
    if (this.call('check', this.client, name, '', language, 0) === 1) this.call('verdict', 1, language);
    return JSON.parse(this.reply());
  }

  /** @type {(name: string) => string} */
  normalize(name) {
    this.call('normalize', this.client, name);
    return this.reply();
  }

  /** @type {(name: string, count: number) => string[]} */
  suggest(name, count) {
    this.call('suggest', this.client, name, '', '', count, 1);
    return JSON.parse(this.reply());
  }
}

test('the core imports nothing from the system', () => {
  assert.deepEqual(WebAssembly.Module.imports(compiled).map(({ name }) => name), ['nc_binding_test']);
});

test('a policy judges names and suggests others', () => {
  const policy = new Policy({
    preset: 'handle', lookalikes: true, reserved: ['Acme*'], blocked: ['toad'],
    patterns: [{ pattern: '[^x].*', message: { en: 'No x.', de: 'Kein x.' } }],
  });

  assert.deepEqual(['maria', '4cme_inc', 'admin', 'big_t04d', 'ab', 'xtoad'].map((name) => policy.check(name).reason),
    ['available', 'reserved', 'reserved', 'blocked', 'too_short', 'bad_format']);
  assert.deepEqual(policy.check('xena', 'de-AT'),
    { available: false, reason: 'bad_format', message: 'Kein x.', decided_by: 'rules', pattern: 1 });
  assert.equal(policy.check('bob😀').position, 4);
  assert.equal(policy.suggest('José Núñez', 1)[0], 'jose_nunez');
  assert.deepEqual(policy.suggest('acme', 3), []);
});

test('languages give the alphabet, and tidy what keyboards type', () => {
  const policy = new Policy({ languages: ['tr', 'fa', 'ja', 'ru'] });

  assert.deepEqual(['IŞIK', 'علي١٣', 'ｻｸﾗ１'].map((typed) => policy.normalize(typed)), ['ışık', 'علی۱۳', 'サクラ1']);
  assert.equal(policy.check('𠮷田さくら').reason, 'available');
  assert.equal(policy.check('pаypal').reason, 'mixed_scripts');
});

test('an error has the path and the code that the server gives it', () => {
  assert.throws(() => new Policy({ languages: ['en', 'jp'] }), { code: '22023', message: /at languages\[1\].*"ja" for Japanese/ });
  assert.throws(() => new Policy({ reserverd: [] }), { hint: /^Perhaps you meant "reserved"/ });
});

test('errors use up neither the stack nor the heap', () => {
  const policy = new Policy({ preset: 'handle' });
  const fail = () => assert.throws(() => policy.suggest('maria', -1), { code: '22023' });

  fail();
  const bytes = policy.core.memory.buffer.byteLength;
  for (let i = 0; i < 2000; i++) fail();
  assert.equal(policy.check('maria').reason, 'available');
  assert.equal(policy.core.memory.buffer.byteLength, bytes);
});
