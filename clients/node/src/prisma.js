// Prisma drops an error's constraint, and often keeps the rest only as text. This recovers what node-postgres would give.

import { fromText, UNIQUE_VIOLATION } from './error-text.js';

/** @import { Violation } from './errors.js' */

/** How Prisma's Rust engine prints an error that it has no code for. */
const RUST_STRING = String.raw`"((?:[^"\\]|\\.)*)"`;
const RUST_ERROR = RegExp(
  String.raw`PostgresError \{ code: "(\w+)", message: ${RUST_STRING}, severity: "[^"]*", detail: (?:Some\(${RUST_STRING}\)|None)`,
);
/** @type {Record<string, string | undefined>} */
const RUST_ESCAPES = { n: '\n', r: '\r', t: '\t' };

const TAKEN_ELSEWHERE = { code: UNIQUE_VIOLATION, constraint: 'namecheck_taken' };
/** The detail of that error, in any language. PostgreSQL's own details quote a key, and its messages have no full stop. */
const SENTENCE = /^[^(\n]+[.。]$/;

/**
 * @param {any} error
 * @returns {Violation | null} Null if it is none of Prisma's reports of a database error.
 */
export function readPrismaError(error) {
  const { code, meta, name } = error;

  // With no Rust engine.
  const adapted = (name === 'DriverAdapterError' ? error : meta?.driverAdapterError)?.cause;
  if (adapted?.originalMessage) {
    const detail = adapted.detail ?? (adapted.constraint?.fields && detailOfKey(adapted.constraint.fields));
    const violation = fromText(adapted.originalCode, adapted.originalMessage, detail);
    // For a duplicate, Prisma 7 gives the index and the table in place of the key.
    const index = adapted.constraint?.index;
    return index ? { ...violation, constraint: index, table: adapted.table, lacksKey: true } : violation;
  }

  // A duplicate. One in another table of an exclusive namespace is known only by its lack of a key.
  if (code === 'P2002') {
    return meta?.target ? { code: UNIQUE_VIOLATION, detail: detailOfKey(meta.target) } : TAKEN_ELSEWHERE;
  }

  // A raw query's error. For a duplicate, the text is the message alone or the detail alone.
  if (code === 'P2010' && typeof meta?.message === 'string') {
    const text = meta.message;
    if (meta.code === UNIQUE_VIOLATION && SENTENCE.test(text)) return { ...TAKEN_ELSEWHERE, detail: text };
    const [, message = text, detail = text.includes(')=(') ? text : undefined] =
      /^\S+: (.*?)(?:\nDETAIL: (.*?))?(?:\nHINT: .*)?$/s.exec(text) ?? [];
    return fromText(meta.code, message, detail);
  }

  const printed = name === 'PrismaClientUnknownRequestError' ? RUST_ERROR.exec(error.message) : null;
  return printed && fromText(printed[1], unescapeRust(printed[2]), unescapeRust(printed[3] ?? ''));
}

/**
 * Words a duplicate's key as PostgreSQL does. Prisma has cut it at the commas, and may have dropped its quotes.
 * @param {string[] | string} fields
 */
function detailOfKey(fields) {
  const parts = [fields].flat().map((field) => (/["(:]/.test(field) ? field : `"${field}"`));
  return `(${parts.join(', ')})=(`;
}

/** @param {string} text */
function unescapeRust(text) {
  return text.replace(/\\(?:u\{(\w+)\}|(.))/g, (_, code, character) =>
    code ? String.fromCodePoint(parseInt(code, 16)) : (RUST_ESCAPES[character] ?? character),
  );
}
