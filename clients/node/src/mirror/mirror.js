// Keeps a copy current, and says when it may answer. One loop describes, downloads and polls, a call at a time.

import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';

import { Moment } from '../clock.js';
import { codeOf } from '../database.js';
import { Copy } from './copy.js';
import { BadReply } from './description.js';
import { OTHER_SERVER, OUT_OF_DATE } from './protocol.js';

/** @import { Options, State } from '../index.js' */
/** @import { Description } from './description.js' */
/** @import { Protocol, Status } from './protocol.js' */
/** @typedef {Required<Pick<Options, 'maxLagMs' | 'maxMemoryBytes' | 'onWarning'>> & Pick<Options, 'predicate'>} Settings */

const POLLS_PER_LAG = 3;
const PIECE_BYTES = 2 ** 20;

/** A download starts after a random wait of up to a second for each 20 MB, so that many clients spread out. */
const SPREAD_MS_PER_BYTE = 1000 / 20e6;
const MAX_SPREAD_MS = 60_000;

/** The pause after a setback starts at the poll interval or this, whichever is less, and doubles four times. */
const FIRST_BACKOFF_MS = 300;
const BACKOFF_DOUBLINGS = 4;

/** Replies from another server are retried at once, in rounds. After the last, the mirror follows that server. */
const MISSES_PER_ROUND = 6;
const MAX_MISSES = 5 * MISSES_PER_ROUND;

/** @type {Record<string, State | undefined>} The errors that last until somebody changes something. */
const STATE_BY_SQLSTATE = { 42501: 'denied', 42883: 'unsupported', '0A000': 'unsupported' };
const BAD_CURSOR = '22023';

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
  /** The sentence for an available name. */
  message = '';
  #protocol;
  #settings;
  #pollIntervalMs;
  #copy = new Copy();
  #downloads = 0;

  /** @type {Moment | null} When the last poll that confirmed the whole copy was sent. Null while it must not answer. */
  #confirmed = null;
  /** @type {Moment | null} What the wait for the next poll counts from. Null if one is due at once. */
  #polled = null;
  #mustDescribe = true;
  #download = { decided: new Moment(), waitMs: 0 };
  #setbacks = 0;

  /** @type {string | null | undefined} The first `conditions` seen, which the predicate is taken to stand for. */
  #firstConditions;
  #needsPredicate = false;

  /** @type {Problem | null} */
  #problem = null;
  /** @type {Set<string>} */
  #warned = new Set();
  #events = new EventEmitter().setMaxListeners(0);
  #closing = new AbortController();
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
   * The clock is read last, in case the process is paused during the tests.
   * @param {string} name
   */
  certainlyAvailable(name) {
    return (
      this.#confirmed !== null &&
      this.#copy.tests?.pass(name) === true &&
      (!this.#needsPredicate || this.#settings.predicate?.(name) === true) &&
      this.#isCurrent
    );
  }

  /** @param {number} timeoutMs */
  async ready(timeoutMs) {
    const signal = AbortSignal.timeout(Math.ceil(timeoutMs));
    while (!this.#isCurrent) {
      const problem = this.#problem;
      if (problem !== null && problem.state !== 'waiting' && problem.state !== 'stale') throw problem;
      await once(this.#events, 'step', { signal }).catch(() => {
        const cause = this.#problem;
        const message = `the mirror was not ready in ${timeoutMs} ms: ${cause?.detail ?? `it is ${this.#state}`}`;
        throw Object.assign(new Error(message, { cause }), { code: 'timeout' });
      });
    }
  }

  stats() {
    return {
      state: this.#state,
      detail: this.#isCurrent ? null : (this.#problem?.detail ?? null),
      lagMs: this.#confirmed?.ageMs ?? null,
      memoryBytes: this.#copy.bytes,
      downloads: this.#downloads,
    };
  }

  async close() {
    this.#confirmed = null;
    this.#closing.abort();
    this.#protocol.abort();
    await this.#running;
  }

  get #isCurrent() {
    return this.#confirmed !== null && this.#confirmed.ageMs < this.#settings.maxLagMs;
  }

  get #isClosing() {
    return this.#closing.signal.aborted || this.#protocol.poolIsEnding;
  }

  /** @returns {State} */
  get #state() {
    if (this.#isCurrent) return 'ready';
    if (this.#problem !== null) return this.#problem.state;
    if (!this.#copy.isWhole) return 'downloading';
    return this.#downloads === 0 ? 'starting' : 'stale';
  }

  async #run() {
    while (!this.#isClosing) {
      const pauseMs = await this.#step().catch((error) => (this.#isClosing ? 0 : this.#recover(error)));
      this.#events.emit('step');
      // It fails only when close() cuts it short.
      if (pauseMs > 0) await sleep(pauseMs, null, { signal: this.#closing.signal }).catch(() => {});
    }
    this.#dropCopy();
    this.#problem = new Problem('closed', 'it has been closed');
    this.#events.emit('step');
  }

  /** Makes the call that is due, if any. Returns the milliseconds to pause for, as the methods that it calls do. */
  async #step() {
    const { cursor, isWhole } = this.#copy;
    if (cursor === null || this.#mustDescribe) return this.#describe();

    const pollInMs = this.#polled === null ? 0 : this.#pollIntervalMs - this.#polled.ageMs;
    if (pollInMs <= 0) return this.#poll(cursor);
    if (isWhole) return pollInMs;

    const readInMs = this.#download.waitMs - this.#download.decided.ageMs;
    return readInMs > 0 ? Math.min(readInMs, pollInMs) : this.#readPiece(cursor);
  }

  async #describe() {
    const copy = this.#copy;
    const description = await this.#protocol.describe(copy.cursor, copy.unfinished);
    if (description === OTHER_SERVER) return this.#heed(description);
    if (description.state !== 'ready') throw new Problem(description.state, description.detail);

    this.#requirePredicate(description);
    this.#allocate(description);
    this.message = description.message;
    this.#mustDescribe = false;
    this.#polled = this.#problem = null;

    const newBytes = description.filters.reduce((sum, filter) => sum + (filter.keep ? 0 : filter.bytes), 0);
    const waitMs = Math.random() * Math.min(newBytes * SPREAD_MS_PER_BYTE, MAX_SPREAD_MS);
    if (waitMs > this.#download.waitMs - this.#download.decided.ageMs) this.#download = { decided: new Moment(), waitMs };
    return 0;
  }

  /** @param {Buffer} cursor */
  async #poll(cursor) {
    const sent = new Moment();
    const reply = await this.#protocol.poll(cursor, this.#copy.filters.length);
    if (typeof reply === 'number') return this.#heed(reply);

    await this.#copy.advance(reply);
    this.#problem = null;
    if (this.#copy.isWhole) {
      this.#polled = this.#confirmed = sent;
      this.#setbacks = 0;
      this.#warned.clear();
      return 0;
    }

    // The download gets a whole interval. Counted from the sending, a slow poll would always be due again.
    this.#polled = new Moment();
    return 0;
  }

  /** @param {Buffer} cursor */
  async #readPiece(cursor) {
    const number = this.#copy.nextToDownload;
    const filter = this.#copy.filters[number];
    const length = Math.min(PIECE_BYTES, filter.bytes - filter.loaded);
    const piece = await this.#protocol.read(cursor, number, filter.loaded, length);
    if (typeof piece === 'number') return this.#heed(piece);

    this.#copy.append(piece);
    if (filter.isWhole) this.#downloads++;
    if (this.#copy.isWhole) this.#polled = null;
    return 0;
  }

  /** @param {Status} status */
  #heed(status) {
    if (status === OUT_OF_DATE) {
      this.#confirmed = null;
      this.#mustDescribe = true;
      return this.#setbacks++ === 0 ? 0 : this.#backoffMs();
    }

    const { misses } = this.#protocol;
    if (misses >= MAX_MISSES) this.#dropCopy();
    return misses < MAX_MISSES && misses % MISSES_PER_ROUND === 0 ? Math.min(this.#pollIntervalMs, FIRST_BACKOFF_MS) : 0;
  }

  /**
   * Notes a failed step. A call that got no reply says nothing against the copy, which goes on answering until the
   * maximum lag has passed.
   * @param {unknown} error
   */
  #recover(error) {
    const code = codeOf(error);
    const state = STATE_BY_SQLSTATE[code];
    if (error instanceof BadReply) this.#confirmed = null;
    if (state !== undefined || code === BAD_CURSOR) this.#dropCopy();

    const message = (error instanceof Error && error.message) || code;
    // The server's own, for a function of the protocol that is missing.
    const isOutdated = code === '42883' && message.includes('namecheck_mirror_');
    const detail = isOutdated ? 'the extension is older than 1.1; run ALTER EXTENSION namecheck UPDATE' : message;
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

  /**
   * Refuses a description whose conditions the application's predicate cannot stand in for.
   * @param {Description} description
   */
  #requirePredicate({ conditions }) {
    if (this.#firstConditions === undefined) this.#firstConditions = conditions;
    this.#needsPredicate = conditions !== null;
    if (conditions === null) return;

    if (this.#settings.predicate === undefined) {
      throw new Problem('unsupported', 'names must meet a pattern or a CHECK constraint, and no predicate was given');
    }
    if (conditions !== this.#firstConditions) {
      throw new Problem('unsupported', 'the pattern or a CHECK constraint has changed, so the predicate is out of date');
    }
  }

  /** @param {Description} description */
  #allocate(description) {
    const bytes = this.#copy.bytesUnder(description);
    const limit = this.#settings.maxMemoryBytes;
    if (bytes > limit) {
      this.#dropCopy();
      throw new Problem('over_memory', `the filters take ${bytes} bytes, and maxMemoryBytes is ${limit}`);
    }
    try {
      this.#copy.adopt(description);
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      throw new Problem('over_memory', `the filters' ${bytes} bytes could not be allocated`, error);
    }
  }

  #dropCopy() {
    this.#confirmed = null;
    this.#copy.clear();
  }
}
