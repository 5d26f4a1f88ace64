// All that the server asks of the database, through the namecheck client.

import { Namecheck } from 'namecheck';
import pg from 'pg';

/**
 * @typedef {object} Visitor Who is asking.
 * @property {string} [holder] The secret that identifies the visitor's hold and account.
 * @property {string} [language] Of messages: a code, or an Accept-Language header.
 */

/**
 * @typedef {object} Reply What the API says about a name.
 * @property {string} name As it is stored.
 * @property {boolean} [available] This and the next three are the fields of username_check().
 * @property {string} [reason]
 * @property {string} [message]
 * @property {string} [decided_by]
 * @property {string[]} [suggestions]
 * @property {number} [held_seconds] How long the name is held for this visitor.
 * @property {true} [signed_up] The name is that of this visitor's account.
 * @property {string} [instead_of] The name that was asked for, if the visitor had already signed up with another.
 */

const HOLD_SECONDS = 600;
const SUGGESTIONS = 4;

/** A short name is usually unfinished, and nothing is built on a reserved or blocked one. */
const WITHOUT_SUGGESTIONS = ['too_short', 'reserved', 'blocked'];

/** PostgreSQL cancels a statement before the driver gives up on it, or an INSERT could commit after its 503. */
const STATEMENT_TIMEOUT_MS = 2000;
const DRIVER_TIMEOUT_MS = 3000;

/** The SQLSTATEs with which an INSERT refuses a name: a duplicate, the policy or a CHECK, and a varchar's limit. */
const REFUSALS = ['23505', '23514', '22001'];

/** SQLSTATE classes that pass: connection lost, recovery conflict, out of resources, shutdown or timeout. */
const TRANSIENT = /^(08|40|53|57)/;

/** The transient SQLSTATEs that prove that a write did not commit: a deadlock or the like, and a cancel. */
const ROLLED_BACK = /^(40|57014)/;

/** The database cannot answer now, but may later. */
export class Unavailable extends Error {
  /** True if a write was sent and no reply came, so that it may have committed. */
  inDoubt = false;
}

export class Database {
  #writePool;
  #readPool;
  /** Has no mirror, so that its answers are never out of date. */
  #primary;
  /** Answers checks, from its mirror if it can. */
  #reader;
  /** Takes holds. A client's own mirror knows of its holds at once, so this is the reader unless that is on a replica. */
  #holds;
  /** @type {boolean | undefined} */
  #hasHolders;

  /**
   * @param {string} url
   * @param {string} [replicaUrl] Takes the checks. A lagging replica can only give advice that INSERT overrules.
   * @param {{ mirror?: boolean, maxLagMs?: number }} [options]
   */
  constructor(url, replicaUrl, { mirror = true, maxLagMs } = {}) {
    this.#writePool = createPool(url);
    this.#readPool = createPool(replicaUrl || url);
    this.#primary = new Namecheck(this.#writePool);
    this.#reader = new Namecheck(this.#readPool, { mirror, maxLagMs, onWarning: ({ message }) => console.error(message) });
    this.#holds = replicaUrl ? this.#primary : this.#reader;
  }

  /** Resolves once the mirror answers. Until then the database does. */
  ready() {
    return this.#reader.ready();
  }

  /** @returns {Promise<object | null>} */
  async rules() {
    const { rows } = await orUnavailable(this.#readPool.query('SELECT namecheck_rules() AS rules'));
    return rows[0].rules;
  }

  /** Whether the database has sign_up(), without which nobody could use a hold. */
  async hasHolders() {
    const text = "SELECT FROM pg_proc WHERE oid = to_regprocedure('sign_up(text, text)')";
    this.#hasHolders ??= (await orUnavailable(this.#readPool.query(text))).rowCount === 1;
    return this.#hasHolders;
  }

  /**
   * Checks a name for anybody, and then for the holder if that may lift a refusal. A name that is held from everybody
   * but this visitor is the visitor's own hold.
   * @param {string} typed
   * @param {Visitor} visitor
   * @returns {Promise<Reply>}
   */
  async check(typed, visitor) {
    const name = await orUnavailable(this.#reader.normalize(typed));
    const forAnybody = await orUnavailable(this.#reader.check(name, { language: visitor.language }));
    if (!visitor.holder || forAnybody.available || forAnybody.reason === 'taken') return this.#reply(name, forAnybody, visitor);

    const reply = await this.#reply(name, await orUnavailable(this.#reader.check(name, visitor)), visitor);
    const { reason, details } = forAnybody;
    if (!reply.available || reason !== 'held' || !details.until) return reply;
    return { ...reply, decided_by: 'held', held_seconds: secondsUntil(details.until) };
  }

  /**
   * Returns the reply for the visitor's own account, if that has this name. It costs queries on the primary.
   * @param {string} typed
   * @param {Visitor} visitor
   */
  async confirm(typed, visitor) {
    const name = await orUnavailable(this.#primary.normalize(typed));
    const account = await this.#findAccount(name, visitor);
    return account?.name === name ? account : null;
  }

  /**
   * Holds the name, unless the visitor has an account already.
   * @param {string} typed
   * @param {Visitor & { holder: string }} visitor
   * @returns {Promise<Reply>}
   */
  async hold(typed, visitor) {
    const name = await orUnavailable(this.#primary.normalize(typed));
    const account = await this.#findAccount(name, visitor);
    if (account) return account;

    const { holder, language } = visitor;
    const holding = this.#holds.hold(name, holder, { duration: `${HOLD_SECONDS} seconds`, language });
    const verdict = await orUnavailable(holding, { isWrite: true });
    return verdict.available ? { name, held_seconds: HOLD_SECONDS } : this.#reply(name, verdict, visitor);
  }

  /**
   * Inserts without checking first: the triggers apply the policy, and the unique index settles a race.
   * @param {string} typed
   * @param {Visitor} visitor
   * @returns {Promise<Reply>}
   */
  async signUp(typed, visitor) {
    const name = await orUnavailable(this.#primary.normalize(typed));
    const inserting = visitor.holder
      ? this.#writePool.query('SELECT sign_up($1, $2)', [name, visitor.holder])
      : this.#writePool.query('INSERT INTO users (username) VALUES ($1)', [name]);
    try {
      await orUnavailable(inserting, { isWrite: true });
      return { name, signed_up: true };
    } catch (error) {
      if (!(error instanceof pg.DatabaseError && REFUSALS.includes(error.code ?? ''))) throw error;
      return (await this.#findAccount(name, visitor)) ?? this.#explainRefusal(name, visitor, error);
    }
  }

  async close() {
    await this.#reader.close();
    await Promise.all([this.#writePool.end(), this.#readPool.end()]);
  }

  /**
   * Returns the account that the visitor's earlier sign-up made, if any.
   * @param {string} name The name that the visitor is asking for now.
   * @param {Visitor} visitor
   * @returns {Promise<Reply | null>}
   */
  async #findAccount(name, { holder }) {
    if (!holder) return null;
    const text = "SELECT username FROM users WHERE holder_hash = sha256(convert_to($1, 'UTF8'))";
    const [row] = (await orUnavailable(this.#writePool.query(text, [holder]))).rows;
    return row ? { name: row.username, signed_up: true, instead_of: row.username === name ? undefined : name } : null;
  }

  /**
   * Says why an INSERT was refused. It asks a check, since a duplicate's error is not in the visitor's language.
   * @param {string} name
   * @param {Visitor} visitor
   * @param {Error} error
   */
  async #explainRefusal(name, visitor, error) {
    const verdict = await orUnavailable(this.#primary.check(name, visitor));
    if (verdict.available) throw new Unavailable(`a name was refused, but is available now (${error.message})`);
    return this.#reply(name, verdict, visitor);
  }

  /**
   * Turns a verdict into a reply, with suggestions for a name that is refused.
   * @param {string} name
   * @param {import('namecheck').Verdict} verdict
   * @param {Visitor} visitor
   * @returns {Promise<Reply>}
   */
  async #reply(name, { available, reason, message, decidedBy }, { language }) {
    const needsOthers = !available && !WITHOUT_SUGGESTIONS.includes(reason);
    const suggestions = needsOthers ? await orUnavailable(this.#reader.suggest(name, { count: SUGGESTIONS, language })) : [];
    return { name, available, reason, message, decided_by: decidedBy, suggestions };
  }
}

/**
 * At least 1, in case this server's clock is ahead of the database's.
 * @param {string} time In ISO 8601.
 */
function secondsUntil(time) {
  return Math.max(1, Math.ceil((Date.parse(time) - Date.now()) / 1000));
}

/** @param {string} connectionString */
function createPool(connectionString) {
  const pool = new pg.Pool({
    connectionString,
    statement_timeout: STATEMENT_TIMEOUT_MS,
    query_timeout: DRIVER_TIMEOUT_MS,
    connectionTimeoutMillis: DRIVER_TIMEOUT_MS,
  });
  // Without a listener, losing an idle connection would end the process. The pool opens another when needed.
  pool.on('error', (error) => console.error(`Lost a database connection: ${error.message}`));
  return pool;
}

/**
 * Awaits a query, and turns a failure that may pass into Unavailable.
 * @template T
 * @param {Promise<T>} query
 */
async function orUnavailable(query, { isWrite = false } = {}) {
  try {
    return await query;
  } catch (cause) {
    if (cause instanceof pg.DatabaseError && !TRANSIENT.test(cause.code ?? '')) throw cause;
    const { message, code = '' } = /** @type {NodeJS.ErrnoException} */ (cause);
    const error = new Unavailable(`the database is unavailable (${message || code})`, { cause });
    error.inDoubt = isWrite && !ROLLED_BACK.test(code);
    throw error;
  }
}
