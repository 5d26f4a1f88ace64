// Recovers an error's constraint and column from its text, since Prisma and Citus drop those fields.

/** @import { Violation } from './errors.js' */

export const CHECK_VIOLATION = '23514';
export const UNIQUE_VIOLATION = '23505';
export const EXCLUSION_VIOLATION = '23P01';
/** What Citus gives in place of a worker's code when it sends rows by COPY, as for an INSERT ... SELECT. */
const INTERNAL_ERROR = 'XX000';

/** The message of the extension's trigger, which is never translated. It ends with the constraint's name. */
const REFUSAL = /^name in column "(.*?)" of relation ".*" \[(namecheck_\w+)\]$/s;

/** @type {[RegExp, string][]} PostgreSQL's messages and their codes. Each must match whole, as others may quote a value. */
const MESSAGES = [
  [/^duplicate key value violates unique constraint "(.*)"$/s, UNIQUE_VIOLATION],
  [/^conflicting key value violates exclusion constraint "(.*)"$/s, EXCLUSION_VIOLATION],
  [/^(?:new row for relation|value for domain) .* violates check constraint "(.*)"$/s, CHECK_VIOLATION],
];

/**
 * Gives what node-postgres would know of an error that came straight from the table's own server.
 * @param {string} code
 * @param {string} message
 * @param {string | undefined} detail
 * @returns {Violation}
 */
export function fromText(code, message, detail) {
  const found = readRefusal(message) ?? readConstraint(message);
  return found && [found.code, INTERNAL_ERROR].includes(code) ? { ...found, detail } : { code, detail };
}

/**
 * Reads a message of the extension's.
 * @param {string} message
 * @returns {Violation | null}
 */
function readRefusal(message) {
  const [, column, constraint] = REFUSAL.exec(message) ?? [];
  if (!constraint) return null;
  return { code: constraint === 'namecheck_taken' ? UNIQUE_VIOLATION : CHECK_VIOLATION, column, constraint };
}

/**
 * Reads a message of PostgreSQL's.
 * @param {string} message
 * @returns {Violation | null}
 */
function readConstraint(message) {
  for (const [wording, code] of MESSAGES) {
    const constraint = wording.exec(message)?.[1];
    if (constraint !== undefined) return { code, constraint };
  }
  return null;
}
