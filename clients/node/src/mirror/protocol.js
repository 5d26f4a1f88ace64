// The three calls of docs/mirror-protocol.md. Replies travel as text, which no type parser of the application's
// changes, and bytes in base64, which is a third shorter than bytea's own form.

import { BadReply, parseDescription, VERSION } from './description.js';

/** @import { Database, Statement } from '../database.js' */

const CURRENT = 0;
export const OUT_OF_DATE = 1;
export const OTHER_SERVER = 2;

/** @typedef {typeof OUT_OF_DATE | typeof OTHER_SERVER} Status Of a reply that has nothing more. */

const TIMEOUT_MS = 3000;
const MAX_TIMEOUT_MS = 60_000;
const MISSES_PER_CONNECTION = 3;

export class Protocol {
  /** How many replies in a row have come from another server than the cursor's. */
  misses = 0;
  #database;
  #namespace;
  #timeoutMs = TIMEOUT_MS;
  #call = new AbortController();

  /**
   * @param {Database} database
   * @param {string} namespace
   */
  constructor(database, namespace) {
    this.#database = database;
    this.#namespace = namespace;
  }

  get poolIsEnding() {
    return this.#database.isEnding;
  }

  /**
   * With a cursor, only the cursor's server describes. Another that a balancer chose would ask for a new download.
   * @param {Buffer | null} cursor
   * @param {number[]} unfinished
   */
  async describe(cursor, unfinished) {
    return this.#ask(
      (schema) => `SELECT CASE
        WHEN $2::bytea IS NULL THEN false
        ELSE pg_catalog.get_byte(${schema}.namecheck_mirror_poll($2, $1::text), 1) = ${OTHER_SERVER}
        END AS missed, ${schema}.namecheck_mirror_describe(${VERSION}, $1, $2, $3::int[])::text AS reply`,
      [this.#namespace, cursor, unfinished],
      ({ missed, reply }) => (missed ? OTHER_SERVER : parseDescription(reply)),
    );
  }

  /**
   * @param {Buffer} cursor
   * @param {number} filter
   * @param {number} start
   * @param {number} length
   */
  async read(cursor, filter, start, length) {
    return this.#askForBytes(
      'namecheck_mirror_read($1::bytea, $2::int, $3::bigint, $4::int, $5::text)',
      [cursor, filter, start, length, this.#namespace],
      (body) => body.take(length),
    );
  }

  /**
   * @param {Buffer} cursor
   * @param {number} filterCount
   */
  async poll(cursor, filterCount) {
    return this.#askForBytes('namecheck_mirror_poll($1::bytea, $2::text)', [cursor, this.#namespace], (body) => ({
      // Copied, so that the cursor does not keep the whole reply in memory.
      cursor: Buffer.from(body.takeCounted(1)),
      hashes: Array.from({ length: filterCount }, () => body.takeCounted(8)),
    }));
  }

  /** Fails the call that is under way, if any. */
  abort() {
    this.#call.abort();
  }

  /**
   * @template T
   * @param {string} call
   * @param {unknown[]} values
   * @param {(body: Reader) => T} readBody
   * @returns {Promise<T | Status>}
   */
  #askForBytes(call, values, readBody) {
    return this.#ask(
      (schema) => `SELECT pg_catalog.encode(${schema}.${call}, 'base64') AS reply`,
      values,
      ({ reply }) => parseBytes(Buffer.from(reply ?? '', 'base64'), readBody),
    );
  }

  /**
   * Makes one call. After a timeout the next gets twice as long, in case the link is only slow.
   * @template T
   * @param {Statement} statement
   * @param {unknown[]} values
   * @param {(row: any) => T} parse
   */
  async #ask(statement, values, parse) {
    const call = (this.#call = new AbortController());
    const timer = setTimeout(() => {
      call.abort(new Error(`the database did not answer in ${this.#timeoutMs} ms`));
      this.#timeoutMs = Math.min(2 * this.#timeoutMs, MAX_TIMEOUT_MS);
    }, this.#timeoutMs);

    try {
      const reply = await this.#database.borrow(
        call.signal,
        async (connection) => parse((await this.#database.query(statement, values, connection))[0] ?? {}),
        // A pool lends the same connection again and again, and a balancer may have tied it to the other server.
        (reply) => reply === OTHER_SERVER && (this.misses + 1) % MISSES_PER_CONNECTION === 0,
      );
      this.misses = reply === OTHER_SERVER ? this.misses + 1 : 0;
      this.#timeoutMs = Math.max(TIMEOUT_MS, 0.9 * this.#timeoutMs) | 0;
      return reply;
    } finally {
      clearTimeout(timer);
    }
  }
}

/**
 * @template T
 * @param {Buffer} bytes
 * @param {(body: Reader) => T} readBody
 * @returns {T | Status}
 */
function parseBytes(bytes, readBody) {
  const reader = new Reader(bytes);
  const [version, status] = reader.take(2);
  if (version !== VERSION) throw new BadReply(`is in protocol ${version}, not ${VERSION}`);
  if (status !== CURRENT && status !== OUT_OF_DATE && status !== OTHER_SERVER) {
    throw new BadReply(`has the unknown status ${status}`);
  }

  const reply = status === CURRENT ? readBody(reader) : status;
  if (reader.rest.length > 0) throw new BadReply('is longer than it says');
  return reply;
}

class Reader {
  /** @param {Buffer} bytes */
  constructor(bytes) {
    this.rest = bytes;
  }

  /** @param {number} length */
  take(length) {
    if (length > this.rest.length) throw new BadReply('is cut short');
    const taken = this.rest.subarray(0, length);
    this.rest = this.rest.subarray(length);
    return taken;
  }

  /**
   * Takes a count, and that many items.
   * @param {number} itemBytes
   */
  takeCounted(itemBytes) {
    return this.take(this.take(4).readUInt32LE() * itemBytes);
  }
}
