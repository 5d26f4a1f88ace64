// Calls of the extension's functions, in whichever schema it is. Unless they are prepared, none depends on a
// session, so a pooler may come between.

import { hashtext } from './hashtext.js';

/** @import { Connection, Pool } from './index.js' */

/**
 * @callback Statement
 * @param {string} schema The extension's, quoted.
 * @returns {string} SQL.
 */

const FIND_SCHEMA = `SELECT extnamespace::pg_catalog.regnamespace::text AS schema
  FROM pg_catalog.pg_extension WHERE extname = 'namecheck'`;

export const UNDEFINED_FUNCTION = '42883';
/** That and invalid_schema_name, as after the extension has moved. */
const NOT_THERE = [UNDEFINED_FUNCTION, '3F000'];
/** A prepared statement is missing or is there already, as after DISCARD ALL or through a pooler. */
const SESSION_CHANGED = ['26000', '42P05'];

export class Database {
  #pool;
  /** @type {string | undefined} */
  #schema;
  /** Whether to prepare statements. Undefined until it is known whether a pooler comes between. */
  #prepare;
  /** @type {Map<string, string>} The names of prepared statements, by their text. */
  #names = new Map();

  /**
   * @param {Pool} pool
   * @param {boolean | undefined} prepare
   */
  constructor(pool, prepare) {
    this.#pool = pool;
    this.#prepare = prepare;
  }

  get isEnding() {
    return this.#pool.ending === true;
  }

  /**
   * Runs a statement and returns its rows.
   * @param {Statement} statement
   * @param {unknown[]} values
   * @param {Pool | Connection} via
   * @returns {Promise<any[]>}
   */
  async query(statement, values, via = this.#pool) {
    const schema = this.#schema ?? (await this.#findSchema(via));
    const text = statement(schema);
    const name = this.#prepare ? this.#nameOf(text) : undefined;
    try {
      return (await via.query({ name, text, values })).rows;
    } catch (error) {
      const code = codeOf(error);
      if (name !== undefined && SESSION_CHANGED.includes(code)) this.#prepare = false;
      else if (!NOT_THERE.includes(code) || (await this.#findSchema(via)) === schema) throw error;
      return this.query(statement, values, via);
    }
  }

  /**
   * Decides whether to prepare statements, unless that is settled. A pooler announces a process ID of its own making,
   * so a connection that knows its backend's has the session to itself.
   * @param {Connection} connection
   * @param {number} backendPid
   */
  noteBackend(connection, backendPid) {
    this.#prepare ??= connection.processID === backendPid;
  }

  /**
   * Lends one connection to `work`, but gives up as soon as the signal aborts. The connection is then closed, since
   * it may hang. So is one that `work` fails on, or whose result `isUnwanted`.
   * @template T
   * @param {AbortSignal} signal
   * @param {(connection: Connection) => Promise<T>} work
   * @param {(result: T) => boolean} isUnwanted
   * @returns {Promise<T>}
   */
  async borrow(signal, work, isUnwanted) {
    const connecting = take(this.#pool);
    const connection = await unlessAborted(connecting, signal).catch((error) => {
      connecting.then((late) => giveBack(late, false), ignore);
      throw error;
    });

    let destroy = true;
    try {
      const result = await unlessAborted(work(connection), signal);
      destroy = isUnwanted(result);
      return result;
    } finally {
      giveBack(connection, destroy);
    }
  }

  /**
   * Names a statement after its text, so that clients which share a pool agree.
   * @param {string} text
   */
  #nameOf(text) {
    if (!this.#names.has(text)) this.#names.set(text, `namecheck_${hashtext(Buffer.from(text)) >>> 0}`);
    return this.#names.get(text);
  }

  /** @param {Pool | Connection} via */
  async #findSchema(via) {
    const { rows } = await via.query({ text: FIND_SCHEMA });
    if (rows.length === 0) {
      const message = 'the extension "namecheck" is not in this database; run CREATE EXTENSION namecheck';
      throw Object.assign(new Error(message), { code: UNDEFINED_FUNCTION });
    }
    return (this.#schema = String(rows[0].schema));
  }
}

/**
 * Returns a FROM clause that sets a holder and a language for its statement alone, and the statement's values with
 * theirs added. The select list is evaluated after it.
 * @param {unknown[]} values
 * @param {{ holder?: string | null, language?: string | null }} settings
 */
export function withSettings(values, { holder = null, language = null }) {
  const all = [...values];
  const calls = [];
  for (const [name, value] of Object.entries({ holder, language })) {
    if (value !== null) calls.push(`pg_catalog.set_config('namecheck.${name}', $${all.push(value)}::text, true) AS ${name}`);
  }
  return { from: calls.length > 0 ? `FROM ${calls.join(', ')}` : '', values: all };
}

/**
 * Takes a connection from a pool. A lost one fails its query, and also emits an event that ends the process if nobody
 * listens. That can come before a promise would settle, hence the callback.
 * @param {Pool} pool
 * @returns {Promise<Connection>}
 */
function take(pool) {
  return new Promise((resolve, reject) => {
    pool.connect((error, connection) => {
      if (!connection) return reject(error);
      connection.on('error', ignore);
      resolve(connection);
    });
  });
}

/**
 * @param {Connection} connection
 * @param {boolean} destroy
 */
function giveBack(connection, destroy) {
  connection.off('error', ignore);
  connection.release(destroy);
}

/**
 * An error's SQLSTATE, or its system error code.
 * @param {unknown} error
 */
export function codeOf(error) {
  return error instanceof Error && 'code' in error ? String(error.code) : '';
}

/**
 * True of an error that the server raised, and not one of the connection.
 * @param {unknown} error
 */
export function isFromServer(error) {
  return error instanceof Error && 'severity' in error;
}

/**
 * @template T
 * @param {Promise<T>} promise
 * @param {AbortSignal} signal
 * @returns {Promise<T>}
 */
function unlessAborted(promise, signal) {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    promise.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

function ignore() {}
