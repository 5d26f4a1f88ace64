// The extension's core, as WebAssembly. src/core/client/client.h in the repository describes its functions.

import { MODULE_BASE64 } from '../dist/module.js';

export const [UNKNOWN, AVAILABLE, TAKEN, IN_REPLY, BAD_FORMAT] = [0, 1, 2, 3, 4];
export const [WITH_HOLDER, WITH_CURRENT_NAME] = [1, 2];
const PREDICATE = -1;

const FIRST_BUFFER_BYTES = 4096;
/** The most that one UTF-16 code unit takes in UTF-8. */
const BYTES_PER_UNIT = 3;

const encoder = new TextEncoder();
const decoder = new TextDecoder('utf-8', { ignoreBOM: true });

/** @type {WebAssembly.Module | undefined} Compiled at first use, so that a client with no mirror never pays for it. */
let compiled;

/**
 * @typedef {object} Tests What the core asks of its host.
 * @property {(RegExp | null)[]} patterns Null for one that does not compile.
 * @property {(name: string) => unknown} [predicate]
 */

/** A failure that the core reports. Its `code` is an SQLSTATE. */
export class CoreError extends Error {
  /** @param {{ code: string, message: string, hint?: string }} report */
  constructor({ code, message, hint }) {
    super(message);
    this.code = code;
    this.hint = hint;
  }
}

/** An instance of the module. Its memory never shrinks, and is freed with the instance. */
export class Core {
  /** True during a call, when a predicate must not make another. */
  isBusy = false;
  /** True after a trap that the core did not mean, which may have left its memory in any state. */
  isBroken = false;
  /** @type {Record<string, (...numbers: number[]) => number>} */
  #functions;
  #memory;
  #view = new Uint8Array(0);
  #buffer = { start: 0, size: 0 };
  /** @type {Tests | undefined} Those of the call that is under way. */
  #tests;
  /** @type {{ error: unknown } | null} What the predicate threw during that call. */
  #thrown = null;

  constructor() {
    compiled ??= new WebAssembly.Module(
      globalThis.Buffer?.from(MODULE_BASE64, 'base64') ?? Uint8Array.from(atob(MODULE_BASE64), (byte) => byte.charCodeAt(0)),
    );
    const { exports } = new WebAssembly.Instance(compiled, { env: { nc_binding_test: this.#test.bind(this) } });
    this.#functions = /** @type {any} */ (exports);
    this.#memory = /** @type {WebAssembly.Memory} */ (exports.memory);
    this.#functions._initialize();
  }

  /** The last call's reply. */
  get reply() {
    return this.#read(this.#functions.nc_client_reply(), this.#functions.nc_client_reply_length());
  }

  /**
   * Calls a function. A string or an array of bytes is passed as a pointer and a length.
   * @param {string} name
   * @param {(number | string | Uint8Array)[]} values
   * @param {Tests} [tests]
   */
  call(name, values, tests) {
    let size = 0;
    for (const value of values) {
      if (typeof value !== 'number') size += value.length * (typeof value === 'string' ? BYTES_PER_UNIT : 1);
    }

    let result;
    this.isBusy = true;
    this.#tests = tests;
    this.#thrown = null;
    try {
      let at = this.#reserve(size);
      const numbers = [];
      for (const value of values) {
        if (typeof value === 'number') {
          numbers.push(value);
        } else {
          const length = this.#write(value, at);
          numbers.push(at, length);
          at += length;
        }
      }
      result = this.#functions[name](...numbers);
    } catch (error) {
      throw this.#explain(error);
    } finally {
      this.isBusy = false;
    }
    this.#rethrow();
    return result;
  }

  #rethrow() {
    if (this.#thrown !== null) throw this.#thrown.error;
  }

  /**
   * The core fails by a trap, and leaves its report in the reply.
   * @param {unknown} error
   */
  #explain(error) {
    const reply = error instanceof WebAssembly.RuntimeError && error.message.includes('unreachable') ? this.reply : '';
    if (reply.startsWith('{"code"')) return new CoreError(JSON.parse(reply));
    this.isBroken = true;
    return error;
  }

  /** The memory as bytes. Growing it empties the old view. */
  get #bytes() {
    if (this.#view.length === 0) this.#view = new Uint8Array(this.#memory.buffer);
    return this.#view;
  }

  /**
   * Returns the address of room for a call's arguments.
   * @param {number} bytes
   */
  #reserve(bytes) {
    if (bytes >= this.#buffer.size) {
      const size = bytes + FIRST_BUFFER_BYTES;
      this.#buffer.size = 0;
      this.#buffer = { start: this.#functions.nc_client_buffer(size) >>> 0, size };
    }
    return this.#buffer.start;
  }

  /**
   * Returns the number of bytes written. For a short ASCII string, a loop is several times faster than the encoder.
   * @param {string | Uint8Array} value
   * @param {number} at
   */
  #write(value, at) {
    const bytes = this.#bytes;
    if (typeof value !== 'string') {
      bytes.set(value, at);
      return value.length;
    }
    for (let i = 0; i < value.length; i++) {
      const unit = value.charCodeAt(i);
      if (unit > 0x7f) return encoder.encodeInto(value, bytes.subarray(at, at + value.length * BYTES_PER_UNIT)).written;
      bytes[at + i] = unit;
    }
    return value.length;
  }

  /**
   * @param {number} pointer Negative from 2 GB up.
   * @param {number} length
   */
  #read(pointer, length) {
    const start = pointer >>> 0;
    return decoder.decode(this.#bytes.subarray(start, start + length));
  }

  /**
   * nc_binding_test(): 1 if the name passes, 0 if it fails, and -1 if that is not known. It must return normally.
   * @param {number} number
   * @param {number} pointer
   * @param {number} length
   */
  #test(number, pointer, length) {
    try {
      const name = this.#read(pointer, length);
      if (number === PREDICATE) return this.#tests?.predicate?.(name) === true ? 1 : -1;
      return Number(this.#tests?.patterns[number]?.test(name) ?? -1);
    } catch (error) {
      this.#thrown = { error };
      return -1;
    }
  }
}

/** A seed for a call's suggestions. */
export function randomSeed() {
  return (Math.random() * 2 ** 32) | 0;
}
