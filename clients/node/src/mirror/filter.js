// One Bloom filter's bits, as docs/bloom.md specifies them. A hash is passed as its two 32-bit halves, since
// arithmetic on those allocates nothing.

import { MessageChannel } from 'node:worker_threads';

const STATE_MULTIPLIER_HIGH = 0xf1357aea;
const STATE_MULTIPLIER_LOW = 0x2e62a9c5;
const SEED_MULTIPLIER = 0x93d765dd;

export class Filter {
  /** How many bytes have been downloaded. */
  loaded = 0;
  #bits;
  #shape;

  /** @param {import('./description.js').Shape} shape */
  constructor(shape) {
    this.bytes = shape.bytes;
    this.#shape = shape;
    this.#bits = new Uint8Array(shape.bytes);
  }

  get isWhole() {
    return this.loaded === this.bytes;
  }

  /**
   * @param {number} high
   * @param {number} low
   */
  mayContain(high, low) {
    return this.#visit(high, low, false);
  }

  /** @param {Buffer} hashes Of 8 bytes each, little-endian. */
  addAll(hashes) {
    for (let at = 0; at < hashes.length; at += 8) this.#visit(hashes.readUInt32LE(at + 4), hashes.readUInt32LE(at), true);
  }

  /**
   * Takes in the download's next piece, keeping the bits that polls have set meanwhile.
   * @param {Uint8Array} piece
   */
  append(piece) {
    const bits = this.#bits.subarray(this.loaded, this.loaded + piece.length);
    for (let i = 0; i < piece.length; i++) bits[i] |= piece[i];
    this.loaded += piece.length;
  }

  /** Frees the bits now, by transferring them to a closed port. The garbage collector might wait until there are two copies. */
  free() {
    const { port1 } = new MessageChannel();
    port1.close();
    port1.postMessage(null, [this.#bits.buffer]);
  }

  /**
   * Sets a hash's bits, or else says whether all of them are set.
   * @param {number} high
   * @param {number} low
   * @param {boolean} set
   */
  #visit(high, low, set) {
    const { shift, probes, blocks } = this.#shape;
    const bits = this.#bits;
    const carry = (Math.imul(high, blocks) >>> 0) + multiplyHigh(low, blocks) >= 2 ** 32 ? 1 : 0;
    const start = (multiplyHigh(high, blocks) + carry) * (1 << (shift - 3));

    for (let i = 0, seed = 0; i < probes; i++) {
      if (i % 8 === 0) {
        const crossed = Math.imul(high, STATE_MULTIPLIER_LOW) + Math.imul(low, STATE_MULTIPLIER_HIGH);
        seed = high = (multiplyHigh(low, STATE_MULTIPLIER_LOW) + crossed) >>> 0;
        low = Math.imul(low, STATE_MULTIPLIER_LOW) >>> 0;
      } else {
        seed = Math.imul(seed, SEED_MULTIPLIER);
      }

      const position = seed >>> (32 - shift);
      const at = start + (position >>> 3);
      const mask = 1 << (position & 7);
      if (set) bits[at] |= mask;
      else if ((bits[at] & mask) === 0) return false;
    }
    return true;
  }
}

/**
 * The top 32 bits of the product of two unsigned 32-bit numbers. No step exceeds what a double holds exactly.
 * @param {number} a
 * @param {number} b
 */
function multiplyHigh(a, b) {
  return Math.floor((a * (b >>> 16) + Math.floor((a * (b & 0xffff)) / 0x10000)) / 0x10000);
}
