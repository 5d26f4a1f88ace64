// From a refused write's error to the verdict that a check would have given.

import { languageArgument, refuseUnknown } from './arguments.js';
import { BAD_FORMAT, Core, TAKEN } from './core.js';
import { CHECK_VIOLATION, EXCLUSION_VIOLATION, fromText, UNIQUE_VIOLATION } from './error-text.js';
import { readPrismaError } from './prisma.js';
import { cutToBytes, isShardsConstraint, MAX_NAME_BYTES } from './shard-names.js';
import { parseVerdict } from './verdicts.js';

/** @import { ErrorOptions, Reason, Verdict } from './index.js' */

/**
 * @typedef {object} Violation What is known of an error, under node-postgres's names.
 * @property {string} code
 * @property {string} [constraint]
 * @property {string} [table]
 * @property {string} [column]
 * @property {string} [detail]
 * @property {boolean} [lacksKey] The key that PostgreSQL reported was dropped on the way.
 */

const VIOLATIONS = [CHECK_VIOLATION, UNIQUE_VIOLATION, EXCLUSION_VIOLATION];
const MAX_CAUSES = 10;

/** @type {Record<number, Omit<Verdict, 'details'>>} */
const IN_ENGLISH = {
  [TAKEN]: { available: false, reason: 'taken', message: 'That name is taken.', decidedBy: 'index' },
  [BAD_FORMAT]: {
    available: false,
    reason: 'bad_format',
    message: 'That name is not in a format that is allowed. Try another.',
    decidedBy: 'rules',
  },
};

/** @type {Core | undefined} Made only once a language is given, since that compiles the WebAssembly. */
let core;

/** @type {Map<Reason, Verdict['decidedBy']>} */
const DECIDED_BY = new Map([
  ['too_short', 'rules'],
  ['too_long', 'rules'],
  ['bad_character', 'rules'],
  ['bad_separator', 'rules'],
  ['mixed_scripts', 'rules'],
  ['bad_format', 'rules'],
  ['reserved', 'reserved'],
  ['blocked', 'reserved'],
  ['held', 'held'],
  ['taken', 'index'],
  ['too_similar', 'index'],
]);

/** The key in a duplicate's detail, such as `Key (lower(name::text))=(bob) already exists.` */
const KEY = /\((.*?)\)=\(/s;
/** Its strings, casts and functions, which are passed over, and its columns, quoted or not. */
const KEY_PARTS = /'[^']*'|::[\w ]+|(?:\w+|"[^"]*")\(|"((?:[^"]|"")+)"|([\w$]+)/g;

/**
 * A table's own indexes and checks may be about anything, such as an e-mail address, so the options must name them.
 * @param {unknown} error
 * @param {ErrorOptions} options
 * @returns {Verdict | null}
 */
export function verdictFromError(error, { column, constraints = [], language, ...rest } = {}) {
  refuseUnknown(rest);
  const spoken = languageArgument(language) ?? '';
  const violation = findViolation(error);
  if (violation === null) return null;

  const constraint = violation.constraint ?? '';
  const detail = violation.detail ?? '';
  const reason = [...DECIDED_BY.keys()].find((each) => constraint === `namecheck_${each}`);
  if (reason !== undefined) {
    if (column !== undefined && column !== (violation.column ?? column)) return null;
    // Prisma drops the detail of a unique violation.
    const message = detail || plainRefusal(TAKEN, spoken).message;
    return { available: false, reason, message, decidedBy: DECIDED_BY.get(reason) ?? 'index', details: {} };
  }

  const isNamed = [constraints].flat().some((each) => each === constraint || isShardsConstraint(violation, each));
  if (violation.code === CHECK_VIOLATION) {
    return isNamed ? plainRefusal(BAD_FORMAT, spoken) : null;
  }
  const isOnColumn = column !== undefined && (keyColumns(detail).includes(column) || isNamedAfter(violation, column));
  return isNamed || isOnColumn ? plainRefusal(TAKEN, spoken) : null;
}

/**
 * Says whether a duplicate's index has the name that Prisma or PostgreSQL gives to one on this column alone. With more
 * columns a name proves nothing: `users_display_name_key` may be on (display, name) or on display_name.
 * @param {Violation} violation
 * @param {string} column
 */
function isNamedAfter({ lacksKey, table, constraint }, column) {
  if (!lacksKey || table === undefined) return false;
  const stem = cutToBytes(`${table}_${column}`, MAX_NAME_BYTES - '_key'.length);
  return constraint === `${stem}_key` || constraint === `${stem}_idx`;
}

/**
 * Looks through an error and its causes, where Drizzle puts the driver's.
 * @param {any} error
 * @returns {Violation | null}
 */
function findViolation(error) {
  for (let depth = 0; error && depth < MAX_CAUSES; depth++, error = error.cause) {
    const violation = readPrismaError(error) ?? readDriverError(error);
    if (VIOLATIONS.includes(violation.code)) return violation;
  }
  return null;
}

/**
 * Takes node-postgres's fields, or reads the text if there is no constraint. Citus drops that from a worker's error.
 * @param {any} error
 * @returns {Violation}
 */
function readDriverError(error) {
  return error.constraint || typeof error.message !== 'string' ? error : fromText(error.code, error.message, error.detail);
}

/** @param {string} detail */
function keyColumns(detail) {
  const parts = [...(KEY.exec(detail)?.[1] ?? '').matchAll(KEY_PARTS)];
  return parts.flatMap(([, quoted, plain]) => quoted?.replaceAll('""', '"') ?? plain ?? []);
}

/**
 * Words a refusal by the table's own index or CHECK, whose error has no message for a person.
 * @param {number} answer
 * @param {string} language
 * @returns {Verdict}
 */
function plainRefusal(answer, language) {
  if (language === '') return { ...IN_ENGLISH[answer], details: {} };
  core ??= new Core();
  core.call('nc_client_verdict', [answer, language]);
  return { ...parseVerdict(core.reply), details: {} };
}
