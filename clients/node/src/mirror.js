// Keeps a copy current, and says when it may answer. One loop sends the copy's requests, a call at a time.

import { Moment } from './clock.js';
import { Copy } from './copy.js';
import { CoreError } from './core.js';
import { codeOf, UNDEFINED_FUNCTION } from './database.js';
import { DESCRIBE, POLL, READ } from './protocol.js';

/** @import { Question } from './checks.js' */
/** @import { Info } from './copy.js' */
/** @import { Options, State } from './index.js' */
/** @import { Protocol } from './protocol.js' */
/**
 * @typedef {Required<Pick<Options, 'maxLagMs' | 'maxMemoryBytes' | 'takenBytes' | 'onWarning'>>
 *   & Pick<Options, 'predicate'>} Settings
 */

/** The core's NcProgress. */
const [CURRENT, LOADING, MUST_DOWNLOAD, OTHER_SERVER, WAITING, UNSUPPORTED] = [0, 1, 2, 3, 4, 5];

const POLLS_PER_LAG = 3;

/** A download starts after a random wait of up to a second for each 20 MB, so that many clients spread out. */
const SPREAD_MS_PER_BYTE = 1000 / 20e6;
const MAX_SPREAD_MS = 60_000;

/** The pause after a setback starts at the poll interval or this, whichever is less, and doubles four times. */
const FIRST_BACKOFF_MS = 300;
const BACKOFF_DOUBLINGS = 4;

/** Replies from another server are retried at once, in rounds, and on a new connection now and then. */
const MISSES_PER_ROUND = 6;
const MISSES_PER_CONNECTION = 3;

/** @type {Record<string, State | undefined>} The errors that last until somebody changes something. */
const STATE_BY_SQLSTATE = { 42501: 'denied', [UNDEFINED_FUNCTION]: 'unsupported', '0A000': 'unsupported' };
const BAD_CURSOR = '22023';
const OUT_OF_MEMORY = '53200';

/** Why the mirror does not answer. Only `waiting` and `stale` pass by themselves. */
class Problem extends Error {
  /**
   * @param {State} state
   * @param {string} detail
   * @param {unknown} [cause]
   */
  constructor(state, detail, cause) {
    super(`the mirror leaves checks to the database: ${detail}`, { cause });
    this.state = state;
    this.detail = detail;
    this.code = codeOf(cause) || state;
  }
}

export class Mirror {
  #protocol;
  #settings;
  #pollIntervalMs;
  /** @type {Copy | null} */
  #copy = null;
  #downloads = 0;
  #isDownloading = false;

  /** @type {Moment | null} When the last poll that confirmed the whole copy was sent. Null while it must not answer. */
  #confirmed = null;
  /** @type {Moment | null} What the wait for the next poll counts from. Null if one is due at once. */
  #polled = null;
  /** True if the request that is under way was sent before a hold that the copy could not note. */
  #isOvertaken = false;
  #download = { decided: new Moment(), waitMs: 0 };
  #setbacks = 0;
  /** How many replies in a row have come from another server than the copy's. */
  #misses = 0;

  /** @type {string | null | undefined} The first `conditions` seen, which the predicate is taken to stand for. */
  #firstConditions;

  /** @type {Problem | null} */
  #problem = null;
  /** @type {Set<string>} */
  #warned = new Set();
  /** @type {Set<() => void>} Called after each step. */
  #listeners = new Set();
  #isClosed = false;
  #endPause = () => {};
  #running;

  /**
   * @param {Protocol} protocol
   * @param {Settings} settings
   */
  constructor(protocol, settings) {
    this.#protocol = protocol;
    this.#settings = settings;
    this.#pollIntervalMs = settings.maxLagMs / POLLS_PER_LAG;
    this.#running = this.#run();
  }

  /**
   * @param {string} name
   * @param {Question} question
   */
  check(name, question) {
    return this.#ifCurrent(this.#confirmedCopy?.check(name, question));
  }

  /** @param {string} name */
  normalize(name) {
    return this.#ifCurrent(this.#confirmedCopy?.normalize(name));
  }

  /**
   * @param {string} name
   * @param {number} count
   * @param {Question} question
   */
  suggest(name, count, question) {
    return this.#ifCurrent(this.#confirmedCopy?.suggest(name, count, question));
  }

  /** Returns a function that remembers taken names from checks that are sent next, or null if none can be remembered. */
  expectTokens() {
    const copy = this.#confirmedCopy;
    return copy?.isUsable && this.#settings.takenBytes > 0 ? copy.expectTokens() : null;
  }

  /**
   * Leaves a name to the database, after this client has held or released it.
   * @param {string} name
   * @param {string} scope
   */
  doubt(name, scope) {
    if (this.#copy?.doubt(name, scope)) return;
    if (this.#confirmed !== null) this.#endPause();
    this.#confirmed = this.#polled = null;
    this.#isOvertaken = true;
  }

  /**
   * @param {number} timeoutMs
   * @returns {Promise<void>}
   */
  ready(timeoutMs) {
    return new Promise((resolve, reject) => {
      const look = (isLate = false) => {
        const problem = this.#problem;
        if (this.#isCurrent) {
          resolve();
        } else if (problem !== null && problem.state !== 'waiting' && problem.state !== 'stale') {
          reject(problem);
        } else if (isLate) {
          const message = `the mirror was not ready in ${timeoutMs} ms: ${problem?.detail ?? `it is ${this.#state}`}`;
          reject(Object.assign(new Error(message, { cause: problem }), { code: 'timeout' }));
        } else {
          return;
        }
        clearTimeout(timer);
        this.#listeners.delete(look);
      };
      const timer = setTimeout(look, timeoutMs, true);
      this.#listeners.add(look);
      look();
    });
  }

  stats() {
    const info = this.#copy?.isUsable ? this.#copy.info : null;
    return {
      state: this.#state,
      detail: this.#isCurrent ? null : (this.#problem?.detail ?? null),
      lagMs: this.#confirmed?.ageMs ?? null,
      memoryBytes: info?.bytes ?? 0,
      downloads: this.#downloads,
      remembered: info?.remembered ?? 0,
    };
  }

  async close() {
    this.#confirmed = null;
    this.#isClosed = true;
    this.#endPause();
    this.#protocol.abort();
    await this.#running;
  }

  get #confirmedCopy() {
    return this.#confirmed === null ? null : this.#copy;
  }

  /**
   * Passes on an answer of the copy's. The clock is read after the answer is made, in case the process was paused.
   * @template T
   * @param {T | null | undefined} answer
   */
  #ifCurrent(answer) {
    return answer !== undefined && answer !== null && this.#isCurrent ? answer : null;
  }

  get #isCurrent() {
    return this.#confirmed !== null && this.#confirmed.ageMs < this.#settings.maxLagMs;
  }

  get #isClosing() {
    return this.#isClosed || this.#protocol.poolIsEnding;
  }

  /** @returns {State} */
  get #state() {
    if (this.#isCurrent) return 'ready';
    if (this.#problem !== null) return this.#problem.state;
    if (this.#isDownloading) return 'downloading';
    return this.#downloads === 0 ? 'starting' : 'stale';
  }

  async #run() {
    while (!this.#isClosing) {
      const pauseMs = await this.#step().catch((error) => (this.#isClosing ? 0 : this.#recover(error)));
      for (const listener of this.#listeners) listener();
      if (pauseMs > 0 && !this.#isClosing) await this.#pause(pauseMs);
    }
    this.#dropCopy();
    this.#problem = new Problem('closed', 'it has been closed');
    for (const listener of this.#listeners) listener();
  }

  /**
   * @param {number} milliseconds
   * @returns {Promise<void>}
   */
  #pause(milliseconds) {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, milliseconds);
      this.#endPause = () => resolve(clearTimeout(timer));
    });
  }

  /** Sends the request that is due, if any. Returns the milliseconds to pause for, as the methods that it calls do. */
  async #step() {
    if (this.#copy?.isUsable === false) this.#dropCopy();
    const copy = (this.#copy ??= new Copy(this.#settings.takenBytes, this.#settings.predicate));

    const pollInMs = this.#polled === null ? 0 : this.#pollIntervalMs - this.#polled.ageMs;
    const request = copy.request(pollInMs <= 0);
    const readInMs = this.#download.waitMs - this.#download.decided.ageMs;
    if (request.kind === READ && readInMs > 0) return Math.min(readInMs, Math.max(pollInMs, 1));

    const sent = new Moment();
    this.#isOvertaken = false;
    const progress = await this.#protocol.send(
      request,
      (result) => this.#feed(copy, result),
      // A pool lends the same connection again and again, and a balancer may have tied it to the other server.
      (progress) => progress === OTHER_SERVER && (this.#misses + 1) % MISSES_PER_CONNECTION === 0,
    );

    this.#misses = progress === OTHER_SERVER ? this.#misses + 1 : 0;
    if (progress === OTHER_SERVER) {
      return this.#misses % MISSES_PER_ROUND === 0 ? Math.min(this.#pollIntervalMs, FIRST_BACKOFF_MS) : 0;
    }
    if (progress === CURRENT) return this.#confirm(sent);

    // A download gets a whole interval. Counted from the sending, a slow poll would always be due again.
    if (request.kind === POLL) this.#polled = new Moment();
    if (request.kind === READ && request.values[2] === 0) this.#downloads++;
    if (progress === MUST_DOWNLOAD) this.#planDownload(copy.info.missing);
    // A server whose policy keeps changing must not be asked without a pause.
    return request.kind === DESCRIBE && progress === LOADING && this.#setbacks++ > 0 ? this.#backoffMs() : 0;
  }

  /**
   * Gives a result to the copy. No check can come between that and the judgement of a new description.
   * @param {Copy} copy
   * @param {string | Uint8Array} result
   */
  #feed(copy, result) {
    const confirmed = this.#confirmed;
    this.#confirmed = null;
    const progress = copy.feed(result);
    if (progress === WAITING || progress === UNSUPPORTED) {
      throw new Problem(progress === WAITING ? 'waiting' : 'unsupported', String(copy.info.detail));
    }
    if (progress === OTHER_SERVER || progress === CURRENT) this.#confirmed = confirmed;
    else if (typeof result === 'string') this.#accept(copy.info);
    if (progress !== OTHER_SERVER) this.#problem = null;
    return progress;
  }

  /** @param {Moment} sent */
  #confirm(sent) {
    if (this.#isOvertaken || this.#isClosed) return 0;
    this.#polled = this.#confirmed = sent;
    this.#isDownloading = false;
    this.#setbacks = 0;
    this.#warned.clear();
    return this.#pollIntervalMs - sent.ageMs;
  }

  /** @param {number} bytes */
  #planDownload(bytes) {
    const waitMs = Math.random() * Math.min(bytes * SPREAD_MS_PER_BYTE, MAX_SPREAD_MS);
    if (waitMs > this.#download.waitMs - this.#download.decided.ageMs) this.#download = { decided: new Moment(), waitMs };
    this.#isDownloading = true;
  }

  /**
   * Refuses a description that is too large, or whose conditions the application's predicate cannot stand in for.
   * @param {Info} info
   */
  #accept({ bytes, conditions }) {
    const { maxMemoryBytes, predicate } = this.#settings;
    if (this.#firstConditions === undefined) this.#firstConditions = conditions;

    let problem = null;
    if (bytes > maxMemoryBytes) {
      problem = new Problem('over_memory', `the filters take ${bytes} bytes, and maxMemoryBytes is ${maxMemoryBytes}`);
    } else if (conditions !== null && predicate === undefined) {
      problem = new Problem('unsupported', 'names must meet a pattern or a CHECK constraint, and no predicate was given');
    } else if (conditions !== null && conditions !== this.#firstConditions) {
      problem = new Problem('unsupported', 'the pattern or a CHECK constraint has changed, so the predicate is out of date');
    }
    if (problem === null) return;
    this.#dropCopy();
    throw problem;
  }

  /**
   * Notes a failed step. A call that got no reply says nothing against the copy, which goes on answering until the
   * maximum lag has passed.
   * @param {unknown} error
   */
  #recover(error) {
    const code = codeOf(error);
    const state = error instanceof CoreError && code === OUT_OF_MEMORY ? 'over_memory' : STATE_BY_SQLSTATE[code];
    if (state !== undefined || code === BAD_CURSOR) this.#dropCopy();

    const message = (error instanceof Error && error.message) || code;
    // The server's own, for a function of the protocol that is missing.
    const isOutdated = code === UNDEFINED_FUNCTION && message.includes('namecheck_mirror_');
    const detail = isOutdated ? 'the extension is older than 1.2; run ALTER EXTENSION namecheck UPDATE' : message;
    this.#problem = error instanceof Problem ? error : new Problem(state ?? 'stale', detail, error);
    if (this.#problem.state !== 'waiting') this.#warnOnce(this.#problem);
    this.#setbacks++;
    return this.#backoffMs();
  }

  #backoffMs() {
    const first = Math.min(this.#pollIntervalMs, FIRST_BACKOFF_MS);
    return first * 2 ** Math.min(this.#setbacks - 1, BACKOFF_DOUBLINGS) * (0.5 + Math.random() / 2);
  }

  /** @param {Problem} problem */
  #warnOnce(problem) {
    // An outage has many wordings, and the size of a filter that is too large may change.
    const cause = problem.state === 'unsupported' ? problem.detail : problem.state;
    if (this.#warned.has(cause)) return;
    this.#warned.add(cause);
    // Outside the loop, which a listener that throws must not end.
    queueMicrotask(() => this.#settings.onWarning(problem));
  }

  #dropCopy() {
    this.#copy = this.#confirmed = this.#polled = null;
    this.#isDownloading = false;
  }
}
