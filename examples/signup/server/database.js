// Every query that the server makes.

import pg from 'pg';

/**
 * @typedef {object} Verdict The fields of username_check(), for the normalized name.
 * @property {string} name
 * @property {boolean} available
 * @property {string} reason
 * @property {string} message
 * @property {string} decided_by
 */

/**
 * @typedef {object} Outcome Of a hold or a sign-up.
 * @property {string} name
 * @property {string} [reason] Why the name was refused, if it was.
 * @property {string} [message]
 * @property {string[]} [suggestions]
 */

/** The reasons that come of somebody else having the name, or one like it. */
export const IN_USE = ['taken', 'held', 'too_similar'];

const HOLD_MINUTES = 10;
const SUGGESTIONS = 4;
const TIMEOUT_MS = 3000;
const UNIQUE_VIOLATION = '23505';
const CHECK_VIOLATION = '23514';
const STRING_TOO_LONG = '22001';
const RULE_PREFIX = 'namecheck_';

/** SQLSTATE classes that pass: connection lost, recovery conflict, out of resources, shutdown or timeout. */
const TRANSIENT = /^(08|40|53|57)/;

/** The database cannot answer now, but may later. */
export class Unavailable extends Error {}

export class Database {
  #primary;
  #replica;
  /** @type {boolean | undefined} */
  #hasHolders;

  /**
   * @param {string} url
   * @param {string} [replicaUrl] Takes the checks. A lagging replica can only give advice that INSERT overrules.
   */
  constructor(url, replicaUrl) {
    this.#primary = createPool(url);
    this.#replica = createPool(replicaUrl || url);
  }

  /** @returns {Promise<object | null>} */
  async rules() {
    const [{ rules }] = await query(this.#replica, 'SELECT namecheck_rules() AS rules');
    return rules;
  }

  /** Whether the database has sign_up(). Without it nobody could use a hold, so holders are ignored. */
  async hasHolders() {
    const text = "SELECT to_regprocedure('sign_up(text, text)') IS NOT NULL AS found";
    this.#hasHolders ??= Boolean((await query(this.#replica, text))[0].found);
    return this.#hasHolders;
  }

  /**
   * @param {string} typed
   * @param {string} [holder]
   * @returns {Promise<Verdict>}
   */
  async verdict(typed, holder) {
    const asHolder = holder && (await this.hasHolders());
    const [verdict] = await query(
      this.#replica,
      `SELECT name, verdict.* FROM ${asHolder ? "set_config('namecheck.holder', $2, true)," : ''}
       username_normalize($1) AS name, username_check(name${asHolder ? ' || left(set_config, 0)' : ''}) AS verdict`,
      asHolder ? [typed, holder] : [typed],
    );
    return verdict;
  }

  /** @param {Verdict} verdict */
  suggestions(verdict) {
    return suggest(this.#replica, verdict);
  }

  /**
   * The verdict with its suggestions.
   * @param {string} typed
   */
  async check(typed) {
    const verdict = await this.verdict(typed);
    return { ...verdict, suggestions: await this.suggestions(verdict) };
  }

  /**
   * @param {string} typed
   * @param {string} holder
   * @returns {Promise<Outcome>}
   */
  async hold(typed, holder) {
    const [{ name, available, reason, message }] = await query(
      this.#primary,
      'SELECT * FROM username_normalize($1) AS name, username_hold(name, $2, $3)',
      [typed, holder, `${HOLD_MINUTES} minutes`],
    );
    return available ? { name } : this.#refuse(name, reason, message);
  }

  /** @type {(name: string, reason: string, message?: string) => Promise<Outcome>} */
  async #refuse(name, reason, message) {
    if (!IN_USE.includes(reason)) return { name, reason, message };
    return { name, reason, message, suggestions: await suggest(this.#primary, { name, reason }) };
  }

  /**
   * Inserts without checking first: the triggers apply the rules, and the index settles a race.
   * @param {string} typed
   * @param {string} [holder]
   * @returns {Promise<Outcome>}
   */
  async signUp(typed, holder) {
    const [{ name }] = await query(this.#primary, 'SELECT username_normalize($1) AS name', [typed]);
    try {
      if (holder && (await this.hasHolders())) await query(this.#primary, 'SELECT sign_up($1, $2)', [name, holder]);
      else await query(this.#primary, 'INSERT INTO users (username) VALUES ($1)', [name]);
      return { name };
    } catch (error) {
      if (!(error instanceof pg.DatabaseError)) throw error;
      if (error.code === UNIQUE_VIOLATION) return this.#refuse(name, 'taken', 'That name is taken.');
      if (error.constraint?.startsWith(RULE_PREFIX)) {
        return this.#refuse(name, error.constraint.slice(RULE_PREFIX.length), error.detail);
      }
      // The table's own limits: a varchar(n), or a CHECK constraint.
      if (error.code === STRING_TOO_LONG) return { name, reason: 'too_long', message: 'That name is too long.' };
      if (error.code === CHECK_VIOLATION) return { name, reason: 'refused', message: 'That name is not allowed.' };
      throw error;
    }
  }

  async close() {
    await Promise.all([this.#primary.end(), this.#replica.end()]);
  }
}

/**
 * Other names in place of one that is in use, or respellings of one with a bad character.
 * @param {pg.Pool} pool
 * @param {{ name: string, reason: string }} verdict
 * @returns {Promise<string[]>}
 */
async function suggest(pool, { name, reason }) {
  if (!IN_USE.includes(reason) && reason !== 'bad_character') return [];
  const rows = await query(pool, 'SELECT username_suggest($1, $2) AS name', [name, SUGGESTIONS]);
  return rows.map((row) => row.name);
}

/** @param {string} connectionString */
function createPool(connectionString) {
  const pool = new pg.Pool({ connectionString, connectionTimeoutMillis: TIMEOUT_MS, query_timeout: TIMEOUT_MS });
  // Without a listener, losing an idle connection would end the process. The pool opens another when needed.
  pool.on('error', (error) => console.error(`Lost a database connection: ${error.message}`));
  return pool;
}

/**
 * @param {pg.Pool} pool
 * @param {string} text
 * @param {unknown[]} [values]
 */
async function query(pool, text, values) {
  try {
    return (await pool.query(text, values)).rows;
  } catch (cause) {
    if (cause instanceof pg.DatabaseError && !TRANSIENT.test(cause.code ?? '')) throw cause;
    const { message, code } = /** @type {NodeJS.ErrnoException} */ (cause);
    throw new Unavailable(`the database did not answer (${message || code})`, { cause });
  }
}
