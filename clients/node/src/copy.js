// A mirror's data and decisions, which the core keeps. It knows nothing of time or of the database.

import { AVAILABLE, Core, CoreError, IN_REPLY, randomSeed, TAKEN, UNKNOWN, WITH_CURRENT_NAME, WITH_HOLDER } from './core.js';
import { compilePattern } from './patterns.js';
import { parseVerdict } from './verdicts.js';

/** @import { Question } from './checks.js' */
/** @import { Verdict } from './index.js' */

/**
 * @typedef {object} Info What the last description said.
 * @property {string[]} patterns
 * @property {string | null} conditions Stands for the tests that the core leaves to the application's predicate.
 * @property {string | null} detail
 * @property {string} language The session's.
 * @property {number} bytes Of the filters.
 * @property {number} missing The bytes that are still to be downloaded.
 * @property {number} remembered
 */

/** Longer arguments go to the database, so that they cannot grow the core's memory. */
const MAX_LENGTH = 4096;
/** Callers may pass on any Accept-Language header. */
const MAX_LANGUAGES = 256;

export class Copy {
  #core = new Core();
  #handle;
  /** @type {import('./core.js').Tests} */
  #tests;
  #language = '';
  /** @type {Map<string, string[]>} By language, then by answer: the sentences for an available and a taken name. */
  #messages = new Map();

  /**
   * @param {number} takenBytes
   * @param {((name: string) => boolean) | undefined} predicate
   */
  constructor(takenBytes, predicate) {
    this.#handle = this.#core.call('nc_client_mirror', [takenBytes]);
    this.#tests = { patterns: [], predicate };
  }

  /** False inside the predicate, and for good after a fault in the core. */
  get isUsable() {
    return !this.#core.isBusy && !this.#core.isBroken;
  }

  /** @returns {Info} */
  get info() {
    this.#core.call('nc_client_info', [this.#handle]);
    return JSON.parse(this.#core.reply);
  }

  /**
   * @param {string} name
   * @param {Question} question
   * @returns {Verdict | null} Null if the database must be asked, as from the next two.
   */
  check(name, { scope, language, holder, currentName }) {
    const spoken = language ?? this.#language;
    const flags = (holder === null ? 0 : WITH_HOLDER) | (currentName === null ? 0 : WITH_CURRENT_NAME);
    if (name.length + scope.length + spoken.length > MAX_LENGTH) return null;

    const answer = this.#ask('nc_client_check', [this.#handle, name, scope, spoken, flags]);
    if (answer === UNKNOWN) return null;
    if (answer === IN_REPLY) return parseVerdict(this.#core.reply, 'mirror');
    const message = this.#messagesIn(spoken)[answer];
    return answer === AVAILABLE
      ? { available: true, reason: 'available', message, decidedBy: 'mirror', details: {} }
      : { available: false, reason: 'taken', message, decidedBy: 'cache', details: {} };
  }

  /** @param {string} name */
  normalize(name) {
    if (name.length > MAX_LENGTH) return null;
    return this.#ask('nc_client_normalize', [this.#handle, name]) === IN_REPLY ? this.#core.reply : null;
  }

  /**
   * @param {string} name
   * @param {number} count
   * @param {Pick<Question, 'scope' | 'language'>} question
   * @returns {string[] | null}
   */
  suggest(name, count, { scope, language }) {
    const spoken = language ?? this.#language;
    if (name.length + scope.length + spoken.length > MAX_LENGTH) return null;
    const answer = this.#ask('nc_client_suggest', [this.#handle, name, scope, spoken, count, randomSeed()]);
    return answer === IN_REPLY ? JSON.parse(this.#core.reply) : null;
  }

  /**
   * Returns the function that is to take the tokens of checks that are about to be sent.
   * @returns {(token: Uint8Array) => void}
   */
  expectTokens() {
    const ticket = this.#core.call('nc_mirror_ticket', [this.#handle]);
    return (token) => void this.#ask('nc_mirror_remember', [this.#handle, ticket, token]);
  }

  /**
   * Leaves a name to the database. False if that could not be done, and the copy must not answer until the next poll.
   * @param {string} name
   * @param {string} scope
   */
  doubt(name, scope) {
    return name.length + scope.length <= MAX_LENGTH && this.#ask('nc_mirror_doubt', [this.#handle, name, scope]) !== 0;
  }

  /**
   * Says what to ask the server next.
   * @param {boolean} isPollDue
   * @returns {import('./protocol.js').Request}
   */
  request(isPollDue) {
    const kind = this.#core.call('nc_mirror_request', [this.#handle, Number(isPollDue)]);
    return { kind, values: JSON.parse(this.#core.reply) };
  }

  /**
   * Takes the result of the last request, and returns an NcProgress.
   * @param {string | Uint8Array} result A string if it is a description.
   */
  feed(result) {
    const progress = this.#core.call('nc_mirror_feed', [this.#handle, result]);
    if (typeof result === 'string') {
      const { patterns, language } = this.info;
      this.#tests.patterns = patterns.map(compileIfPossible);
      this.#language = language;
    }
    return progress;
  }

  /**
   * Makes a call that the database can answer instead. An argument that the core refuses gets the server's own error so.
   * @param {string} name
   * @param {(number | string | Uint8Array)[]} values
   */
  #ask(name, values) {
    if (!this.isUsable) return UNKNOWN;
    try {
      return this.#core.call(name, values, this.#tests);
    } catch (error) {
      if (error instanceof CoreError || this.#core.isBroken) return UNKNOWN;
      throw error;
    }
  }

  /** @param {string} language */
  #messagesIn(language) {
    let messages = this.#messages.get(language);
    if (messages === undefined) {
      messages = [];
      for (const answer of [AVAILABLE, TAKEN]) {
        this.#core.call('nc_client_verdict', [answer, language]);
        messages[answer] = JSON.parse(this.#core.reply).message;
      }
      if (this.#messages.size >= MAX_LANGUAGES) this.#messages.clear();
      this.#messages.set(language, messages);
    }
    return messages;
  }
}

/** @param {string} pattern */
function compileIfPossible(pattern) {
  try {
    return compilePattern(pattern);
  } catch {
    return null;
  }
}
