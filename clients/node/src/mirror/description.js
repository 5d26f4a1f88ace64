// What namecheck_mirror_describe() returns, and the checks that it must pass before any part of it is used.

/**
 * @typedef {object} Description
 * @property {'ready'} state
 * @property {string} cursor
 * @property {string} message
 * @property {number} max_length
 * @property {Rules | null} rules
 * @property {string | null} conditions
 * @property {({ id: string } & ({ keep: true } | ({ keep: false } & Shape)))[]} filters
 * @property {Form[]} forms
 *
 * @typedef {{ state: 'waiting' | 'unsupported', detail: string }} NotReady
 * @typedef {{ shift: number, probes: number, blocks: number, bytes: number }} Shape
 *
 * @typedef {object} Rules
 * @property {number} min_length
 * @property {number} max_length
 * @property {[number, number][]} ranges
 * @property {string} separators
 * @property {boolean} ignore_case
 *
 * @typedef {object} Form
 * @property {(string | null)[]} characters
 * @property {boolean} squeeze
 * @property {FilterUse[]} filters
 * @property {string[]} patterns
 * @property {string[]} words
 * @property {string} classes
 *
 * @typedef {object} FilterUse
 * @property {number} filter
 * @property {string} xor
 * @property {[number, number]} [range] The first and last routing hash of the names that the filter may have.
 */

export const VERSION = 2;

/** The least and the greatest routing hash. */
export const FIRST_HASH = -(2 ** 31);
export const LAST_HASH = 2 ** 31 - 1;

/** A reply that is cut short, malformed, or of an unknown version. */
export class BadReply extends Error {
  /** @param {string} fault */
  constructor(fault) {
    super(`the server's reply ${fault}`);
  }
}

/**
 * @param {string} json
 * @returns {Description | NotReady}
 */
export function parseDescription(json) {
  let reply;
  try {
    reply = JSON.parse(json);
  } catch {
    throw new BadReply('is not JSON');
  }
  if (reply?.protocol !== VERSION) throw new BadReply(`is in protocol ${reply?.protocol}, not ${VERSION}`);
  if (['waiting', 'unsupported'].includes(reply.state) && isString(reply.detail)) return reply;

  const valid = {
    state: reply.state === 'ready',
    cursor: matches(reply.cursor, /^([0-9a-f]{2})+$/i),
    message: isString(reply.message),
    max_length: isWithin(reply.max_length, 0, Infinity),
    rules: reply.rules === null || areRules(reply.rules),
    conditions: reply.conditions === null || isString(reply.conditions),
    filters: every(reply.filters, isFilter) && new Set(reply.filters.map(idOf)).size === reply.filters.length,
    forms: every(reply.forms, (form) => isForm(form, reply.filters?.length)) && reply.forms.length > 0,
  };
  for (const [field, isValid] of Object.entries(valid)) {
    if (!isValid) throw new BadReply(`has a malformed "${field}"`);
  }
  return reply;
}

/** @param {any} filter */
function idOf(filter) {
  return filter.id;
}

/** @param {any} rules */
function areRules(rules) {
  return (
    rules?.version === 1 &&
    every([rules.min_length, rules.max_length], Number.isInteger) &&
    every(rules.ranges, (range) => every(range, Number.isInteger) && range.length === 2) &&
    isString(rules.separators) &&
    typeof rules.ignore_case === 'boolean'
  );
}

/** @param {any} filter */
function isFilter(filter) {
  if (!isString(filter?.id)) return false;
  return (
    filter.keep === true ||
    (filter.keep === false &&
      isWithin(filter.shift, 9, 15) &&
      isWithin(filter.probes, 1, 32) &&
      isWithin(filter.blocks, 1, 2 ** 32 - 1) &&
      filter.bytes === filter.blocks * 2 ** (filter.shift - 3))
  );
}

/**
 * @param {any} form
 * @param {number} filterCount
 */
function isForm(form, filterCount) {
  return (
    every(form?.characters, (entry) => entry === null || matches(entry, /^\p{ASCII}*$/u)) &&
    form.characters.length === 128 &&
    typeof form.squeeze === 'boolean' &&
    every(form.filters, (use) => isFilterUse(use, filterCount)) &&
    leavesNoGap(form.filters) &&
    every(form.patterns, (pattern) => matches(pattern, /^\*?[^*]*\*?$/)) &&
    every(form.words, isString) &&
    (form.words.length === 0 || (isString(form.classes) && form.classes.length === 128))
  );
}

/**
 * @param {any} use
 * @param {number} filterCount
 */
function isFilterUse(use, filterCount) {
  return (
    isWithin(use?.filter, 0, filterCount - 1) &&
    matches(use.xor, /^[0-9a-f]{16}$/i) &&
    (use.range === undefined || isRange(use.range))
  );
}

/** @param {any} range */
function isRange(range) {
  return every(range, (end) => isWithin(end, FIRST_HASH, LAST_HASH)) && range.length === 2 && range[0] <= range[1];
}

/**
 * Says whether the ranges, if there are any, cover every hash. A name in a gap would be looked up in no table's filter,
 * and so pass as free.
 * @param {FilterUse[]} uses
 */
function leavesNoGap(uses) {
  const ranges = uses.flatMap(({ range }) => (range ? [range] : [])).sort((a, b) => a[0] - b[0]);
  let uncovered = FIRST_HASH;
  for (const [first, last] of ranges) if (first <= uncovered) uncovered = Math.max(uncovered, last + 1);
  return ranges.length === 0 || uncovered > LAST_HASH;
}

/**
 * @param {unknown} list
 * @param {(element: any) => boolean} isValid
 */
function every(list, isValid) {
  return Array.isArray(list) && list.every(isValid);
}

/** @param {unknown} value */
function isString(value) {
  return typeof value === 'string';
}

/**
 * @param {unknown} value
 * @param {RegExp} form
 */
function matches(value, form) {
  return isString(value) && form.test(value);
}

/**
 * @param {any} value
 * @param {number} least
 * @param {number} most
 */
function isWithin(value, least, most) {
  return Number.isInteger(value) && least <= value && value <= most;
}
