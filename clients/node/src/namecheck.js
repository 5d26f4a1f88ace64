// The client. It asks the mirror, if there is one, and then the database.

import {
  countArgument,
  languageArgument,
  positiveNumber,
  refuseUnknown,
  refuseUnsendable,
  scopeArgument,
  textArgument,
} from './arguments.js';
import { Checks } from './checks.js';
import { Database, withSettings } from './database.js';
import { Mirror } from './mirror.js';
import { Protocol } from './protocol.js';
import { parseVerdict } from './verdicts.js';

/** @import { Question } from './checks.js' */
/** @import * as api from './index.js' */

const DAY_MS = 86_400_000;
const MAX_TAKEN_BYTES = 2 ** 30;
const WITHOUT_DETAILS = ['available', 'taken', 'reserved', 'blocked'];

/** @implements {api.Namecheck} */
export class Namecheck {
  #database;
  #namespace;
  #language;
  #mirror;
  #checks;
  /** That of a check with no options. */
  #plainQuestion;
  #counts = { checks: 0, fromMirror: 0, fromCache: 0 };

  /**
   * @param {api.Pool} pool
   * @param {api.Options} options
   */
  constructor(pool, options = {}) {
    const {
      namespace = 'default',
      mirror = false,
      prepare,
      maxLagMs = 1000,
      maxMemoryBytes = 2 ** 31,
      takenBytes = 2 ** 23,
      language,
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
    if (prepare !== undefined && typeof prepare !== 'boolean') throw new TypeError('prepare must be true or false');
    if (predicate !== undefined && typeof predicate !== 'function') throw new TypeError('predicate must be a function');
    if (typeof onWarning !== 'function') throw new TypeError('onWarning must be a function');
    positiveNumber(maxLagMs, 'maxLagMs', DAY_MS);
    positiveNumber(maxMemoryBytes, 'maxMemoryBytes');
    if (takenBytes !== 0) positiveNumber(takenBytes, 'takenBytes', MAX_TAKEN_BYTES);

    this.#database = new Database(pool, prepare);
    this.#namespace = textArgument(namespace, 'namespace');
    this.#language = languageArgument(language);
    this.#plainQuestion = this.#question({});
    this.#mirror = mirror
      ? new Mirror(new Protocol(this.#database, namespace), { maxLagMs, maxMemoryBytes, takenBytes, predicate, onWarning })
      : null;
    this.#checks = new Checks(this.#database, namespace, this.#mirror);
  }

  async ready({ timeoutMs = 30_000, ...rest } = {}) {
    refuseUnknown(rest);
    positiveNumber(timeoutMs, 'timeoutMs', DAY_MS);
    await this.#mirror?.ready(timeoutMs);
  }

  /**
   * @param {string} name
   * @param {api.ScopeOption} [options]
   */
  certainlyAvailable(name, options) {
    const question = options === undefined ? this.#plainQuestion : this.#question(options);
    const isSendable = refuseUnsendable(name) === null;
    this.#counts.checks++;
    if (!isSendable || !this.#mirror?.check(name, question)?.available) return false;
    this.#counts.fromMirror++;
    return true;
  }

  /**
   * @param {string} name
   * @param {api.CheckOptions} [options]
   * @returns {Promise<api.Verdict>}
   */
  async check(name, options) {
    const question = options === undefined ? this.#plainQuestion : this.#question(options);
    const refusal = refuseUnsendable(name);
    this.#counts.checks++;
    if (refusal !== null) return refusal;

    const verdict = this.#mirror?.check(name, question);
    if (!verdict) return this.#checks.ask(name, question);
    if (verdict.decidedBy === 'cache') this.#counts.fromCache++;
    else this.#counts.fromMirror++;
    return verdict;
  }

  /**
   * @param {string} name
   * @param {api.SuggestOptions} options
   */
  async suggest(name, { count = 5, scope, language, ...rest } = {}) {
    refuseUnknown(rest);
    countArgument(count);
    const question = this.#question({ scope, language });
    if (refuseUnsendable(name)) return [];

    const local = this.#mirror?.suggest(name, count, question);
    if (local) return local;
    const { from, values } = withSettings([name, count, this.#namespace, question.scope], question);
    const rows = await this.#database.query(
      (schema) => `SELECT ${schema}.username_suggest($1::text, $2::int, $3::text, $4::jsonb) AS name ${from}`,
      values,
    );
    return rows.map((row) => String(row.name));
  }

  /**
   * @param {string} name
   * @param {string} holder
   * @param {api.HoldOptions} options
   */
  async hold(name, holder, { duration = '10 minutes', scope, language, ...rest } = {}) {
    refuseUnknown(rest);
    const interval =
      typeof duration === 'string' ? textArgument(duration, 'duration') : `${positiveNumber(duration, 'duration')} ms`;
    const refusal = refuseUnsendable(name);
    if (refusal !== null) return refusal;

    const question = this.#question({ scope, language, holder: textArgument(holder, 'holder') });
    const { from, values } = withSettings([name, holder, interval, this.#namespace, question.scope], question);
    const row = await this.#changeHold(
      name,
      question.scope,
      (schema) => `SELECT pg_catalog.to_json(
        ${schema}.username_hold($1::text, $2::text, $3::interval, $4::text, $5::jsonb))::text AS verdict ${from}`,
      values,
    );

    // username_hold gives no details, so a check supplies them.
    const verdict = parseVerdict(row.verdict);
    if (WITHOUT_DETAILS.includes(verdict.reason)) return verdict;
    const { reason, details } = await this.#checks.ask(name, question).catch(() => verdict);
    return reason === verdict.reason ? { ...verdict, details } : verdict;
  }

  /**
   * @param {string} name
   * @param {string} holder
   * @param {api.ScopeOption} options
   */
  async release(name, holder, { scope, ...rest } = {}) {
    refuseUnknown(rest);
    if (refuseUnsendable(name)) return false;

    const json = scopeArgument(scope);
    const { released } = await this.#changeHold(
      name,
      json,
      (schema) => `SELECT ${schema}.username_release($1::text, $2::text, $3::text, $4::jsonb)::text AS released`,
      [name, textArgument(holder, 'holder'), this.#namespace, json],
    );
    return String(released) === 'true';
  }

  /** @param {string} name */
  async normalize(name) {
    // Left as it is, for the check to refuse.
    if (refuseUnsendable(name)) return name;
    const local = this.#mirror?.normalize(name);
    if (typeof local === 'string') return local;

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
      ...(this.#mirror?.stats() ?? { state: 'off', detail: null, lagMs: null, memoryBytes: 0, downloads: 0, remembered: 0 }),
      ...this.#counts,
      localShare: checks === 0 ? 0 : (fromMirror + fromCache) / checks,
    };
  }

  async close() {
    await this.#mirror?.close();
  }

  /**
   * @param {api.CheckOptions} options
   * @returns {Question}
   */
  #question({ scope, currentName = null, holder = null, language, ...rest }) {
    refuseUnknown(rest);
    return {
      scope: scopeArgument(scope),
      currentName: currentName === null ? null : textArgument(currentName, 'currentName'),
      holder: holder === null ? null : textArgument(holder, 'holder'),
      language: languageArgument(language) ?? this.#language,
    };
  }

  /**
   * Runs a statement that may change whether a name is held, even if it fails, and tells the mirror.
   * @param {string} name
   * @param {string} scope
   * @param {import('./database.js').Statement} statement
   * @param {unknown[]} values
   */
  async #changeHold(name, scope, statement, values) {
    try {
      return (await this.#database.query(statement, values))[0];
    } finally {
      this.#mirror?.doubt(name, scope);
    }
  }
}
