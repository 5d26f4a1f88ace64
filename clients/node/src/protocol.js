// Sends a mirror's requests, as docs/mirror-protocol.md describes them. Arguments and results travel as text, which
// neither the application's type parsers nor pg-native change. Base64 is a third shorter than bytea's own form.

/** @import { Database, Statement } from './database.js' */
/** @typedef {{ kind: number, values: unknown[] }} Request */

export const [DESCRIBE, READ, POLL] = [0, 1, 2];

const CURSOR = "pg_catalog.decode($3::text, 'hex')";

/** @type {Statement[]} By kind. $1 is the lock timeout, and $2 the namespace. */
const CALLS = [
  (schema) => `${schema}.namecheck_mirror_describe(2, $2::text, ${CURSOR}, $4::int[])::text`,
  (schema) =>
    `pg_catalog.encode(${schema}.namecheck_mirror_read(${CURSOR}, $4::int, $5::bigint, $6::int, $2::text), 'base64')`,
  (schema) => `pg_catalog.encode(${schema}.namecheck_mirror_poll(${CURSOR}, $2::text), 'base64')`,
];

const TIMEOUT_MS = 3000;
const MAX_TIMEOUT_MS = 60_000;
/** A backend that waits for a lock does not notice that its client has gone, so it must give up before the client. */
const LOCK_TIMEOUT = '1s';

export class Protocol {
  #database;
  #namespace;
  /** The first calls get longer, since many clients that start together all connect and download at once. */
  #timeoutMs = 5 * TIMEOUT_MS;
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
   * Makes one call, and passes its result to `take`. After a timeout the next gets twice as long, in case the link is
   * only slow.
   * @template T
   * @param {Request} request
   * @param {(result: string | Uint8Array) => T} take
   * @param {(outcome: T) => boolean} wantsOtherConnection
   */
  async send({ kind, values }, take, wantsOtherConnection) {
    const call = (this.#call = new AbortController());
    const timer = setTimeout(() => {
      call.abort(new Error(`the database did not answer in ${this.#timeoutMs} ms`));
      this.#timeoutMs = Math.min(2 * this.#timeoutMs, MAX_TIMEOUT_MS);
    }, this.#timeoutMs);

    /** @type {Statement} */
    const statement = (schema) => `SELECT ${CALLS[kind](schema)} AS reply, pg_catalog.pg_backend_pid()::text AS pid
      FROM pg_catalog.set_config('lock_timeout', $1, true)`;
    try {
      const outcome = await this.#database.borrow(
        call.signal,
        async (connection) => {
          const [row] = await this.#database.query(statement, [LOCK_TIMEOUT, this.#namespace, ...values], connection);
          // A result that comes late is not that of the copy's last request.
          call.signal.throwIfAborted();
          this.#database.noteBackend(connection, Number(row?.pid));
          const reply = String(row?.reply ?? '');
          return take(kind === DESCRIBE ? reply : Buffer.from(reply, 'base64'));
        },
        wantsOtherConnection,
      );
      this.#timeoutMs = Math.max(TIMEOUT_MS, 0.9 * this.#timeoutMs) | 0;
      return outcome;
    } finally {
      clearTimeout(timer);
    }
  }

  /** Fails the call that is under way, if any. */
  abort() {
    this.#call.abort();
  }
}
