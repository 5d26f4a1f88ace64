// The client. A check asks the mirror, then the cache of taken names, then the database.

import { LRUCache } from 'lru-cache';

import {
  positiveNumber,
  refuseUnknown,
  refuseUnsendable,
  requireString,
  scopeArgument,
  textArgument,
} from './arguments.js';
import { Moment } from './clock.js';
import { Database } from './database.js';
import { Mirror } from './mirror/mirror.js';
import { Protocol } from './mirror/protocol.js';

/** @import * as api from './index.js' */

const CACHED_NAMES = 10_000;
const CACHED_CHARACTERS = 1_000_000;
const DAY_MS = 86_400_000;

/** @implements {api.Namecheck} */
export class Namecheck {
  #database;
  #namespace;
  #maxLagMs;
  #mirror;
  #counts = { checks: 0, fromMirror: 0, fromCache: 0 };
  /** @type {LRUCache<string, { message: string, asked: Moment }>} */
  #taken = new LRUCache({
    max: CACHED_NAMES,
    maxSize: CACHED_CHARACTERS,
    sizeCalculation: (_, name) => name.length + 1,
  });

  /**
   * @param {api.Pool} pool
   * @param {api.Options} options
   */
  constructor(pool, options = {}) {
    const {
      namespace = 'default',
      mirror = false,
      maxLagMs = 1000,
      maxMemoryBytes = 2 ** 31,
      predicate,
      onWarning = (warning) => process.emitWarning(warning.message, 'NamecheckWarning'),
      ...rest
    } = options;
    refuseUnknown(rest);
    // A pg.Client has these methods too, but its connect() lends nothing.
    if (typeof pool?.query !== 'function' || typeof pool.connect !== 'function' || 'connectionParameters' in pool) {
      throw new TypeError('the first argument must be a node-postgres Pool');
    }
    if (typeof mirror !== 'boolean') throw new TypeError('mirror must be true or false');
    if (predicate !== undefined && typeof predicate !== 'function') throw new TypeError('predicate must be a function');
    if (typeof onWarning !== 'function') throw new TypeError('onWarning must be a function');
    positiveNumber(maxMemoryBytes, 'maxMemoryBytes');

    this.#database = new Database(pool);
    this.#namespace = textArgument(namespace, 'namespace');
    this.#maxLagMs = positiveNumber(maxLagMs, 'maxLagMs', DAY_MS);
    this.#mirror = mirror
      ? new Mirror(new Protocol(this.#database, namespace), { maxLagMs, maxMemoryBytes, predicate, onWarning })
      : null;
  }

  async ready({ timeoutMs = 30_000, ...rest } = {}) {
    refuseUnknown(rest);
    positiveNumber(timeoutMs, 'timeoutMs', DAY_MS);
    await this.#mirror?.ready(timeoutMs);
  }

  /** @param {string} name */
  certainlyAvailable(name) {
    requireString(name, 'the name');
    this.#counts.checks++;
    if (!this.#mirror?.certainlyAvailable(name)) return false;
    this.#counts.fromMirror++;
    return true;
  }

  /**
   * @param {string} name
   * @param {api.CheckOptions} [options]
   * @returns {Promise<api.Verdict>}
   */
  async check(name, options) {
    const { scope, currentName, holder } = options === undefined ? ANYONE : readAsker(options);

    // A name that is free for everybody is free for this asker too. One that is taken may be the asker's own.
    if (scope !== ANYONE.scope) this.#counts.checks++;
    else if (this.certainlyAvailable(name) && this.#mirror) {
      return { available: true, reason: 'available', message: this.#mirror.message, decidedBy: 'mirror' };
    }
    if (scope === ANYONE.scope && currentName === null && holder === null) return this.#checkThroughCache(name);
    return this.#checkInDatabase(name, { scope, currentName, holder });
  }

  /**
   * @param {string} name
   * @param {api.SuggestOptions} options
   */
  async suggest(name, { count = 5, scope, ...rest } = {}) {
    refuseUnknown(rest);
    if (!Number.isInteger(count)) throw new TypeError('count must be a whole number');
    if (refuseUnsendable(name)) return [];

    const rows = await this.#database.query(
      (schema) => `SELECT ${schema}.username_suggest($1::text, $2::int, $3::text, $4::jsonb) AS name`,
      [name, count, this.#namespace, scopeArgument(scope)],
    );
    return rows.map((row) => String(row.name));
  }

  /**
   * @param {string} name
   * @param {string} holder
   * @param {api.HoldOptions} options
   */
  async hold(name, holder, { duration = '10 minutes', scope, ...rest } = {}) {
    refuseUnknown(rest);
    const interval =
      typeof duration === 'string' ? textArgument(duration, 'duration') : `${positiveNumber(duration, 'duration')} ms`;

    return (
      refuseUnsendable(name) ??
      this.#verdict(
        (schema) => `SELECT * FROM ${schema}.username_hold($1::text, $2::text, $3::interval, $4::text, $5::jsonb)`,
        [name, textArgument(holder, 'holder'), interval, this.#namespace, scopeArgument(scope)],
      )
    );
  }

  /**
   * @param {string} name
   * @param {string} holder
   * @param {{ scope?: api.Scope | null }} options
   */
  async release(name, holder, { scope, ...rest } = {}) {
    refuseUnknown(rest);
    if (refuseUnsendable(name)) return false;

    const [{ released }] = await this.#database.query(
      (schema) => `SELECT ${schema}.username_release($1::text, $2::text, $3::text, $4::jsonb) AS released`,
      [name, textArgument(holder, 'holder'), this.#namespace, scopeArgument(scope)],
    );
    return released === true;
  }

  /** @param {string} name */
  async normalize(name) {
    // Left as it is, for the check to refuse.
    if (refuseUnsendable(name)) return name;

    const [{ normalized }] = await this.#database.query(
      (schema) => `SELECT ${schema}.username_normalize($1::text, $2::text) AS normalized`,
      [name, this.#namespace],
    );
    return String(normalized);
  }

  /** @returns {api.Stats} */
  stats() {
    const { checks, fromMirror, fromCache } = this.#counts;
    return {
      ...(this.#mirror?.stats() ?? { state: 'off', detail: null, lagMs: null, memoryBytes: 0, downloads: 0 }),
      ...this.#counts,
      localShare: checks === 0 ? 0 : (fromMirror + fromCache) / checks,
    };
  }

  async close() {
    this.#taken.clear();
    await this.#mirror?.close();
  }

  /**
   * @param {string} name
   * @returns {Promise<api.Verdict>}
   */
  async #checkThroughCache(name) {
    const cached = this.#taken.get(name);
    if (cached !== undefined && cached.asked.ageMs < this.#maxLagMs) {
      this.#counts.fromCache++;
      return { available: false, reason: 'taken', message: cached.message, decidedBy: 'cache' };
    }

    const asked = new Moment();
    const verdict = await this.#checkInDatabase(name, ANYONE);
    if (verdict.reason === 'taken') this.#taken.set(name, { message: verdict.message, asked });
    return verdict;
  }

  /**
   * @param {string} name
   * @param {Asker} asker
   */
  async #checkInDatabase(name, { scope, currentName, holder }) {
    const values = [name, this.#namespace, scope, currentName];
    return (
      refuseUnsendable(name) ??
      (holder === null ? this.#verdict(checkSql, values) : this.#verdict(checkAsHolderSql, [...values, holder]))
    );
  }

  /**
   * @param {import('./database.js').Statement} statement
   * @param {unknown[]} values
   * @returns {Promise<api.Verdict>}
   */
  async #verdict(statement, values) {
    const [row] = await this.#database.query(statement, values);
    return { available: row.available, reason: row.reason, message: row.message, decidedBy: row.decided_by };
  }
}

/**
 * @typedef {object} Asker The options of a check, as they are sent.
 * @property {string} scope
 * @property {string | null} currentName
 * @property {string | null} holder
 */

/** @type {Asker} */
const ANYONE = { scope: '{}', currentName: null, holder: null };

/**
 * @param {api.CheckOptions} options
 * @returns {Asker}
 */
function readAsker({ scope, currentName = null, holder = null, ...rest }) {
  refuseUnknown(rest);
  return {
    scope: scopeArgument(scope),
    currentName: currentName === null ? null : textArgument(currentName, 'currentName'),
    holder: holder === null ? null : textArgument(holder, 'holder'),
  };
}

/** @param {string} schema */
function checkSql(schema) {
  return `SELECT * FROM ${schema}.username_check($1::text, $2::text, $3::jsonb, $4::text)`;
}

/**
 * Sets the holder for this statement alone. The check's argument mentions the setting so that it is made first.
 * @param {string} schema
 */
function checkAsHolderSql(schema) {
  return `SELECT verdict.* FROM pg_catalog.set_config('namecheck.holder', $5::text, true) AS holder,
    ${schema}.username_check(CASE WHEN holder IS NOT NULL THEN $1::text END, $2::text, $3::jsonb, $4::text) AS verdict`;
}
