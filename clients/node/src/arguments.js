// Checks of what callers pass, before the driver can change it: it would send a number or an array as text, and half
// of a surrogate pair as U+FFFD. PostgreSQL's text cannot hold a NUL.

/** @import { Scope, Verdict } from './index.js' */

const UNSENDABLE = /[\0\p{Surrogate}]/u;

/**
 * @param {unknown} value
 * @param {string} what
 * @returns {asserts value is string}
 */
export function requireString(value, what) {
  if (typeof value !== 'string') {
    throw new TypeError(`${what} must be a string, not ${value === null ? 'null' : typeof value}`);
  }
}

/**
 * The verdict for a name that cannot be sent to PostgreSQL, or null if it can.
 * @param {string} name
 * @returns {Verdict | null}
 */
export function refuseUnsendable(name) {
  requireString(name, 'the name');
  const found = UNSENDABLE.exec(name);
  if (found === null) return null;

  const code = found[0].charCodeAt(0).toString(16).toUpperCase().padStart(4, '0');
  const message = `A name cannot contain the invisible character U+${code}. Type the name again.`;
  const details = { character: found[0], position: [...name.slice(0, found.index)].length + 1 };
  return { available: false, reason: 'bad_character', message, decidedBy: 'rules', details };
}

/**
 * @param {unknown} value
 * @param {string} what
 */
export function textArgument(value, what) {
  requireString(value, what);
  if (UNSENDABLE.test(value)) throw new TypeError(`${what} must not contain a NUL or half of a surrogate pair`);
  return value;
}

/** @param {unknown} language */
export function languageArgument(language) {
  return language === undefined || language === null ? null : textArgument(language, 'language');
}

/** @param {number} count */
export function countArgument(count) {
  if (!Number.isInteger(count)) throw new TypeError('count must be a whole number');
  if (count !== (count | 0)) throw new RangeError(`count must fit in 32 bits, not ${count}`);
  return count;
}

/**
 * A scope as JSON.
 * @param {Scope | null | undefined} scope
 */
export function scopeArgument(scope) {
  if (scope === undefined || scope === null) return '{}';
  if (typeof scope !== 'object' || Symbol.iterator in scope) {
    throw new TypeError('scope must be an object of columns and their values, such as { team_id: 7 }');
  }
  // The usual scope needs no replacer, which costs as much as a mirror's whole check.
  if (Object.values(scope).every(isPlainValue)) return JSON.stringify(scope);
  return JSON.stringify(scope, (column, value) => {
    // JSON would drop the one, and make null of the other.
    if (value === undefined || (typeof value === 'number' && !Number.isFinite(value))) {
      throw new TypeError(`scope.${column} is ${value}`);
    }
    if (typeof value === 'string') return textArgument(value, `scope.${column}`);
    return typeof value === 'bigint' ? String(value) : value;
  });
}

/** @param {unknown} value */
function isPlainValue(value) {
  return Number.isFinite(value) || (typeof value === 'string' && !UNSENDABLE.test(value));
}

/**
 * @param {unknown} value
 * @param {string} what
 * @param {number} most
 */
export function positiveNumber(value, what, most = Infinity) {
  if (typeof value !== 'number') throw new TypeError(`${what} must be a number, not ${typeof value}`);
  if (!(value > 0 && value <= most)) {
    throw new RangeError(`${what} must be above 0${most < Infinity ? ` and at most ${most}` : ''}, not ${value}`);
  }
  return value;
}

/**
 * Refuses the options that are left once the known ones are taken. A misspelt one would quietly change the answer.
 * @param {object} rest
 */
export function refuseUnknown(rest) {
  for (const option in rest) throw new TypeError(`there is no option "${option}"`);
}
