// The tests that a name must pass for the mirror to call it available: steps 1 to 3 of docs/mirror-protocol.md.

import { endianness } from 'node:os';

import { xxh3 } from '@node-rs/xxhash';

import { Lists } from './lists.js';

/** @import { Description, Form, Rules } from './description.js' */
/** @import { Filter } from './filter.js' */

const REFUSED = 0;
const ALLOWED = 1;
const SEPARATOR = 2;

// Storing a hash in the one and reading the other splits it with no arithmetic on BigInts.
const hash = new BigUint64Array(1);
const halves = new Uint32Array(hash.buffer);
const [LOW, HIGH] = endianness() === 'LE' ? [0, 1] : [1, 0];

export class Tests {
  #minLength;
  #maxLength;
  #kinds;
  #forms;

  /**
   * @param {Description} description
   * @param {Filter[]} filters
   */
  constructor({ max_length, rules, forms }, filters) {
    this.#minLength = Math.max(1, rules?.min_length ?? 1);
    this.#maxLength = Math.min(max_length, rules?.max_length ?? Infinity);
    this.#kinds = Uint8Array.from({ length: 128 }, (_, code) =>
      code === 0 || forms.some((form) => form.characters[code] === null) ? REFUSED : kindOf(code, rules),
    );
    this.#forms = forms.map((form) => new FormTests(form, filters));
  }

  /** @param {string} name */
  pass(name) {
    if (!this.#meetsRules(name)) return false;
    for (const form of this.#forms) if (!form.pass(name)) return false;
    return true;
  }

  /** @param {string} name */
  #meetsRules(name) {
    if (name.length < this.#minLength || name.length > this.#maxLength) return false;

    let previous = SEPARATOR;
    for (let i = 0; i < name.length; i++) {
      const code = name.charCodeAt(i);
      const kind = code < 128 ? this.#kinds[code] : REFUSED;
      if (kind === REFUSED || (kind === SEPARATOR && previous === SEPARATOR)) return false;
      previous = kind;
    }
    return previous !== SEPARATOR;
  }
}

/** One way to spell a name, with the filters and lists that the result must not be in. */
class FormTests {
  #characters;
  #changes;
  #filters;
  #lists;

  /**
   * @param {Form} form
   * @param {Filter[]} filters
   */
  constructor(form, filters) {
    this.#characters = form.characters;
    this.#changes = Uint8Array.from(form.characters, (entry, code) => Number(entry !== String.fromCharCode(code)));
    this.#lists = new Lists(form);
    this.#filters = form.filters.map(({ filter, xor }) => ({
      filter: filters[filter],
      xorHigh: parseInt(xor.slice(0, 8), 16),
      xorLow: parseInt(xor.slice(8), 16),
    }));
  }

  /** @param {string} name */
  pass(name) {
    const text = this.#spell(name);
    if (this.#filters.length > 0) hash[0] = xxh3.xxh64(text);
    for (const { filter, xorHigh, xorLow } of this.#filters) {
      if (filter.mayContain((halves[HIGH] ^ xorHigh) >>> 0, (halves[LOW] ^ xorLow) >>> 0)) return false;
    }
    return !this.#lists.matches(name, text);
  }

  /**
   * Replaces each character by its entry. Most stay as they are, so those are copied in runs.
   * @param {string} name
   */
  #spell(name) {
    let text = '';
    let copied = 0;
    for (let i = 0; i < name.length; i++) {
      const code = name.charCodeAt(i);
      if (this.#changes[code]) {
        text += name.slice(copied, i) + this.#characters[code];
        copied = i + 1;
      }
    }
    return copied === 0 ? name : text + name.slice(copied);
  }
}

/**
 * @param {number} code
 * @param {Rules | null} rules
 */
function kindOf(code, rules) {
  if (rules === null) return ALLOWED;

  const character = String.fromCharCode(code);
  if (rules.separators.includes(character)) return SEPARATOR;

  const spellings = rules.ignore_case ? [character.toLowerCase(), character.toUpperCase()] : [character];
  const isAllowed = spellings
    .filter((spelling) => !rules.separators.includes(spelling))
    .map((spelling) => spelling.charCodeAt(0))
    .some((other) => rules.ranges.some(([first, last]) => first <= other && other <= last));
  return isAllowed ? ALLOWED : REFUSED;
}
