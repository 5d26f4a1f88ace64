// The tests that a name must pass for the mirror to call it available: steps 1 to 3 of docs/mirror-protocol.md.

import { endianness } from 'node:os';

import { xxh3 } from '@node-rs/xxhash';

import { Lists } from './lists.js';
import { Routes } from './routes.js';

/** @import { Description, Form, Rules } from './description.js' */
/** @import { Filter } from './filter.js' */

/** Longer names go to the database, whatever the server allows. */
const MAX_LENGTH = 1024;

const REFUSED = 0;
const ALLOWED = 1;
const SEPARATOR = 2;

// Storing a hash in the one and reading the other splits it with no arithmetic on BigInts.
const hash = new BigUint64Array(1);
const halves = new Int32Array(hash.buffer);
const [LOW, HIGH] = endianness() === 'LE' ? [0, 1] : [1, 0];

/** The characters of the name that is being tested. Reading them from a string in each test would be slower. */
const codes = new Uint8Array(MAX_LENGTH);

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
    this.#maxLength = Math.min(max_length, rules?.max_length ?? Infinity, MAX_LENGTH);
    this.#kinds = Uint8Array.from({ length: 128 }, (_, code) =>
      code === 0 || forms.some((form) => form.characters[code] === null) ? REFUSED : kindOf(code, rules),
    );
    this.#forms = forms.map((form) => new FormTests(form, filters, this.#maxLength));
  }

  /** @param {string} name */
  pass(name) {
    if (!this.#meetsRules(name)) return false;
    for (const form of this.#forms) if (!form.pass(name.length)) return false;
    return true;
  }

  /**
   * Also fills in `codes`.
   * @param {string} name
   */
  #meetsRules(name) {
    if (name.length < this.#minLength || name.length > this.#maxLength) return false;

    let previous = SEPARATOR;
    for (let i = 0; i < name.length; i++) {
      const code = name.charCodeAt(i);
      const kind = code < 128 ? this.#kinds[code] : REFUSED;
      if (kind === REFUSED || (kind === SEPARATOR && previous === SEPARATOR)) return false;
      previous = kind;
      codes[i] = code;
    }
    return previous !== SEPARATOR;
  }
}

/** One way to spell a name, with the filters and lists that the result must not be in. */
class FormTests {
  /** The characters' entries, their lengths, and their first bytes, which are nearly always all there is. */
  #entries;
  #lengths;
  #firstBytes;
  /** Every name is spelt into this, so that a test allocates no text. */
  #buffer;
  /** @type {(Uint8Array | undefined)[]} Views of the buffer's start, by their length. */
  #texts;
  /** The same two for the squeezed text, or null if the form does not squeeze. */
  #squeezed;
  #routes;
  #lists;

  /**
   * @param {Form} form
   * @param {Filter[]} filters
   * @param {number} maxLength Of a name.
   */
  constructor(form, filters, maxLength) {
    this.#entries = form.characters.map((entry) => Buffer.from(entry ?? ''));
    this.#lengths = Int32Array.from(this.#entries, (entry) => entry.length);
    this.#firstBytes = Uint8Array.from(this.#entries, (entry) => entry[0]);
    const longestText = maxLength * Math.max(...this.#lengths);
    this.#buffer = new Uint8Array(longestText + 1);
    this.#texts = Array(longestText + 1).fill(undefined);
    this.#squeezed = form.squeeze ? { buffer: this.#buffer.slice(), texts: this.#texts.slice() } : null;
    this.#lists = new Lists(form, longestText);
    this.#routes = new Routes(form.filters, ({ filter, xor }) => ({
      filter: filters[filter],
      xorHigh: parseInt(xor.slice(0, 8), 16) | 0,
      xorLow: parseInt(xor.slice(8), 16) | 0,
    }));
  }

  /** @param {number} count Of the name's characters, in `codes`. */
  pass(count) {
    const spelled = this.#spell(count);
    const text = this.#squeeze(spelled);
    const targets = this.#routes.targetsOf(text);
    if (targets.length > 0) hash[0] = xxh3.xxh64(text);
    for (const { filter, xorHigh, xorLow } of targets) {
      if (filter.mayContain(halves[HIGH] ^ xorHigh, halves[LOW] ^ xorLow)) return false;
    }
    return !this.#lists.matches(text, spelled, codes, count);
  }

  /**
   * Reduces each run of one character to one, if the form does. The result lasts until the next call.
   * @param {Uint8Array} text
   */
  #squeeze(text) {
    if (this.#squeezed === null) return text;

    const { buffer, texts } = this.#squeezed;
    let length = 0;
    for (let i = 0; i < text.length; i++) if (i === 0 || text[i] !== text[i - 1]) buffer[length++] = text[i];
    return (texts[length] ??= buffer.subarray(0, length));
  }

  /**
   * Replaces each character by its entry. The result lasts until the next call.
   * @param {number} count
   */
  #spell(count) {
    const buffer = this.#buffer;
    const lengths = this.#lengths;
    const firstBytes = this.#firstBytes;
    let length = 0;
    for (let i = 0; i < count; i++) {
      const code = codes[i];
      buffer[length] = firstBytes[code];
      for (let j = 1; j < lengths[code]; j++) buffer[length + j] = this.#entries[code][j];
      length += lengths[code];
    }
    return (this.#texts[length] ??= buffer.subarray(0, length));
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
