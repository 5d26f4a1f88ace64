// All that the server asks of the database, through the namecheck client.

import { LRUCache } from 'lru-cache';
import { Namecheck, verdictFromError } from 'namecheck';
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

const HOLD_DURATION = '10 minutes';
const SUGGESTIONS = 4;
const TIMEOUT_MS = 3000;
const UNIQUE_VIOLATION = '23505';
const CHECK_VIOLATION = '23514';
const STRING_TOO_LONG = '22001';

/** SQLSTATE classes that pass: connection lost, recovery conflict, out of resources, shutdown or timeout. */
const TRANSIENT = /^(08|40|53|57)/;

/** Names that username_normalize() leaves as they are, whatever the rules. */
const ALREADY_NORMAL = /^[a-z0-9._-]*$/;

/** The database cannot answer now, but may later. */
export class Unavailable extends Error {}

export class Database {
  #primaryPool;
  #replicaPool;
  #primary;
  #replica;
  /** @type {boolean | undefined} */
  #hasHolders;
  /** @type {LRUCache<string, true>} Names that this server wrote too lately for the mirror to know. */
  #justWritten;

  /**
   * @param {string} url
   * @param {string} [replicaUrl] Takes the checks. A lagging replica can only give advice that INSERT overrules.
   * @param {{ mirror?: boolean, maxLagMs?: number }} [options]
   */
  constructor(url, replicaUrl, { mirror = true, maxLagMs = 1000 } = {}) {
    this.#primaryPool = createPool(url);
    this.#replicaPool = createPool(replicaUrl || url);
    this.#primary = new Namecheck(this.#primaryPool);
    this.#replica = new Namecheck(this.#replicaPool, {
      mirror,
      maxLagMs,
      onWarning: (warning) => console.error(warning.message),
    });
    this.#justWritten = new LRUCache({ max: 10_000, ttl: maxLagMs });
  }

  /** Resolves once the mirror answers. Until then the database does. */
  ready() {
    return this.#replica.ready();
  }

  /** @returns {Promise<object | null>} */
  async rules() {
    const { rows } = await orUnavailable(this.#replicaPool.query('SELECT namecheck_rules() AS rules'));
    return rows[0].rules;
  }

  /** Whether the database has sign_up(). Without it nobody could use a hold, so holders are ignored. */
  async hasHolders() {
    const text = "SELECT FROM pg_proc WHERE oid = to_regprocedure('sign_up(text, text)')";
    this.#hasHolders ??= (await orUnavailable(this.#replicaPool.query(text))).rowCount === 1;
    return this.#hasHolders;
  }

  /**
   * @param {string} typed
   * @param {string} [holder]
   * @returns {Promise<Verdict>}
   */
  async verdict(typed, holder) {
    const name = await normalize(this.#replica, typed);
    const client = this.#justWritten.has(name) ? this.#primary : this.#replica;
    const asker = holder && (await this.hasHolders()) ? { holder } : {};
    const { available, reason, message, decidedBy } = await orUnavailable(client.check(name, asker));
    return { name, available, reason, message, decided_by: decidedBy };
  }

  /**
   * Other names in place of one that is in use, or respellings of one with a bad character.
   * @param {Verdict} verdict
   */
  async suggestions({ name, reason }) {
    return IN_USE.includes(reason) || reason === 'bad_character' ? suggest(this.#replica, name) : [];
  }

  /**
   * @param {string} typed
   * @param {string} holder
   */
  async hold(typed, holder) {
    const name = await normalize(this.#primary, typed);
    const verdict = await orUnavailable(this.#primary.hold(name, holder, { duration: HOLD_DURATION }));
    return this.#outcome(name, verdict.available ? null : verdict);
  }

  /**
   * Inserts without checking first: the triggers apply the rules, and the index settles a race.
   * @param {string} typed
   * @param {string} [holder]
   */
  async signUp(typed, holder) {
    const name = await normalize(this.#primary, typed);
    const insert =
      holder && (await this.hasHolders())
        ? this.#primaryPool.query('SELECT sign_up($1, $2)', [name, holder])
        : this.#primaryPool.query('INSERT INTO users (username) VALUES ($1)', [name]);
    return this.#outcome(name, await orUnavailable(insert).then(() => null, refusalOf));
  }

  async close() {
    await Promise.all([this.#primary.close(), this.#replica.close()]);
    await Promise.all([this.#primaryPool.end(), this.#replicaPool.end()]);
  }

  /**
   * Finishes a hold or a sign-up: notes a name that was written, or finds others for one that is in use.
   * @param {string} name
   * @param {{ reason: string, message: string } | null} refusal
   * @returns {Promise<Outcome>}
   */
  async #outcome(name, refusal) {
    if (!refusal) {
      this.#justWritten.set(name, true);
      return { name };
    }
    const { reason, message } = refusal;
    if (!IN_USE.includes(reason)) return { name, reason, message };
    return { name, reason, message, suggestions: await suggest(this.#primary, name) };
  }
}

/**
 * Says why an INSERT refused the name, or throws an error that is not about the name.
 * @param {pg.DatabaseError} error
 */
function refusalOf(error) {
  const verdict = verdictFromError(error);
  if (verdict) return verdict;
  // The table's own limits, all of which are on the name: its unique index, a varchar(n), or a CHECK constraint.
  if (error.code === UNIQUE_VIOLATION) return { reason: 'taken', message: 'That name is taken.' };
  if (error.code === STRING_TOO_LONG) return { reason: 'too_long', message: 'That name is too long.' };
  if (error.code === CHECK_VIOLATION) return { reason: 'refused', message: 'That name is not allowed.' };
  throw error;
}

/**
 * Normalizes a name, with no query where that would change nothing. A check that the mirror answers then makes none.
 * @type {(client: Namecheck, typed: string) => Promise<string>}
 */
async function normalize(client, typed) {
  return ALREADY_NORMAL.test(typed) ? typed : orUnavailable(client.normalize(typed));
}

/** @type {(client: Namecheck, name: string) => Promise<string[]>} */
function suggest(client, name) {
  return orUnavailable(client.suggest(name, { count: SUGGESTIONS }));
}

/** @param {string} connectionString */
function createPool(connectionString) {
  const pool = new pg.Pool({ connectionString, connectionTimeoutMillis: TIMEOUT_MS, query_timeout: TIMEOUT_MS });
  // Without a listener, losing an idle connection would end the process. The pool opens another when needed.
  pool.on('error', (error) => console.error(`Lost a database connection: ${error.message}`));
  return pool;
}

/**
 * Awaits a query, and turns a failure that may pass into Unavailable.
 * @template T
 * @param {Promise<T>} query
 */
async function orUnavailable(query) {
  try {
    return await query;
  } catch (cause) {
    if (cause instanceof pg.DatabaseError && !TRANSIENT.test(cause.code ?? '')) throw cause;
    const { message, code } = /** @type {NodeJS.ErrnoException} */ (cause);
    throw new Unavailable(`the database is unavailable (${message || code})`, { cause });
  }
}
