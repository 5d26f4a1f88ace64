// Checks that the database must answer. Those that are in flight together share a query.

import { Moment } from './clock.js';
import { codeOf, isFromServer, UNDEFINED_FUNCTION, withSettings } from './database.js';
import { parseVerdict } from './verdicts.js';

/** @import { Database } from './database.js' */
/** @import { Verdict } from './index.js' */
/** @import { Mirror } from './mirror.js' */

/**
 * @typedef {object} Question The options of a check, as they are sent.
 * @property {string} scope
 * @property {string | null} currentName
 * @property {string | null} holder
 * @property {string | null} language
 *
 * @typedef {object} Check
 * @property {string} name
 * @property {Question} question
 * @property {(verdict: Verdict | Promise<Verdict>) => void} resolve
 * @property {(error: unknown) => void} reject
 */

const MAX_BATCH = 256;
/** While this many queries are out, further checks gather. Two keep both the server and this process busy. */
const MAX_IN_FLIGHT = 2;
/** They gather no longer than this, in case those queries wait for a lock. */
const MAX_GATHER_MS = 2;
/** How long to send checks singly to a catalog that is older than 1.2. */
const OLD_CATALOG_MS = 60_000;

/** @type {(keyof Question)[]} In the order of username_explain_many's arguments. */
const COLUMNS = ['scope', 'currentName', 'holder', 'language'];

export class Checks {
  #database;
  #namespace;
  #mirror;
  /** @type {Check[]} */
  #waiting = [];
  #inFlight = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  /** @type {Moment | null} */
  #foundOldCatalog = null;

  /**
   * @param {Database} database
   * @param {string} namespace
   * @param {Mirror | null} mirror Is told of taken names.
   */
  constructor(database, namespace, mirror) {
    this.#database = database;
    this.#namespace = namespace;
    this.#mirror = mirror;
  }

  /**
   * @param {string} name
   * @param {Question} question
   * @returns {Promise<Verdict>}
   */
  ask(name, question) {
    return new Promise((resolve, reject) => {
      if (this.#waiting.push({ name, question, resolve, reject }) > 1) return;
      if (this.#inFlight < MAX_IN_FLIGHT) process.nextTick(this.#flush);
      else this.#timer = setTimeout(this.#flush, MAX_GATHER_MS);
    });
  }

  #flush = () => {
    clearTimeout(this.#timer);
    const checks = this.#waiting;
    this.#waiting = [];
    for (let start = 0; start < checks.length; start += MAX_BATCH) this.#send(checks.slice(start, start + MAX_BATCH));
  };

  /**
   * Settles each check, and never rejects.
   * @param {Check[]} checks
   */
  async #send(checks) {
    const remember = this.#mirror?.expectTokens() ?? null;
    const canBatch = this.#foundOldCatalog === null || this.#foundOldCatalog.ageMs > OLD_CATALOG_MS;

    this.#inFlight++;
    try {
      if (canBatch && (checks.length > 1 || remember !== null)) await this.#sendTogether(checks, remember);
      else await Promise.all(checks.map((check) => this.#askAlone(check).then(check.resolve, check.reject)));
    } catch (error) {
      if (codeOf(error) === UNDEFINED_FUNCTION) this.#foundOldCatalog = new Moment();
      // One check may have caused it, by a wait for a lock or a character that the database's encoding lacks.
      const mayBeOneCheck = checks.length > 1 && (isFromServer(error) || /Query read timeout/.test(String(error)));
      const isLacking = [UNDEFINED_FUNCTION, '42501'].includes(codeOf(error));
      for (const check of checks) {
        if (mayBeOneCheck || isLacking) check.resolve(this.#askAlone(check));
        else check.reject(error);
      }
    }
    this.#inFlight--;
    if (this.#waiting.length > 0) process.nextTick(this.#flush);
  }

  /**
   * @param {Check[]} checks
   * @param {((token: Uint8Array) => void) | null} remember
   */
  async #sendTogether(checks, remember) {
    const columns = COLUMNS.map((column) => {
      const values = checks.map(({ question }) => question[column]);
      return values.some((value) => value !== null && (column !== 'scope' || value !== '{}')) ? values : null;
    });
    const rows = await this.#database.query(
      (schema) => `SELECT verdict::text, pg_catalog.encode(remember, 'base64') AS token FROM ${schema}.username_explain_many(
        $1::text[], $2::text, $3::text[], $4::text[], $5::text[], $6::text[], ${remember !== null})`,
      [checks.map(({ name }) => name), this.#namespace, ...columns],
    );
    if (rows.length !== checks.length) throw new Error(`${checks.length} checks got ${rows.length} answers`);

    for (const [number, check] of checks.entries()) {
      const { verdict, token } = rows[number];
      if (token) remember?.(Buffer.from(String(token), 'base64'));
      // A check that raised an error has no verdict. Alone, it raises the error for its own caller.
      check.resolve(verdict ? parseVerdict(verdict) : this.#askAlone(check));
    }
  }

  /** @param {Check} check */
  async #askAlone({ name, question }) {
    const { from, values } = withSettings([name, this.#namespace, question.scope, question.currentName], question);
    const call = '($1::text, $2::text, $3::jsonb, $4::text)';
    const [{ verdict }] = await this.#database
      .query((schema) => `SELECT ${schema}.username_explain${call}::text AS verdict ${from}`, values)
      .catch((error) => {
        // The catalog of 1.0 lacks that function, and a role may have been granted only this one.
        if (!String(error).includes('username_explain')) throw error;
        return this.#database.query(
          (schema) => `SELECT pg_catalog.to_json(${schema}.username_check${call})::text AS verdict ${from}`,
          values,
        );
      });
    return parseVerdict(verdict);
  }
}
