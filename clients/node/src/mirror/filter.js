// One Bloom filter's bits, as docs/bloom.md specifies them. A hash is passed as its two halves, in signed 32-bit
// numbers, since arithmetic on those allocates nothing.

import { MessageChannel } from 'node:worker_threads';

const STATE_MULTIPLIER_HIGH = 0xf1357aea | 0;
const STATE_MULTIPLIER_LOW = 0x2e62a9c5;
const SEED_MULTIPLIER = 0x93d765dd | 0;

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
    for (let at = 0; at < hashes.length; at += 8) this.#visit(hashes.readInt32LE(at + 4), hashes.readInt32LE(at), true);
  }

  /**
   * Takes in the download's next piece, keeping the bits that polls have set meanwhile.
   * @param {Uint8Array} piece Whole blocks, which are joined four bytes at a time.
   */
  append(piece) {
    const { length } = piece;
    const from = new DataView(piece.buffer, piece.byteOffset, length);
    const to = new DataView(this.#bits.buffer, this.loaded, length);
    for (let i = 0; i < length; i += 4) to.setInt32(i, to.getInt32(i, true) | from.getInt32(i, true), true);
    this.loaded += length;
  }

  /**
   * Frees the bits now, by transferring them to a closed port. The garbage collector might wait until there are two
   * copies. All share one port, as making it costs more than a transfer.
   * @param {Filter[]} filters
   */
  static free(filters) {
    const { port1 } = new MessageChannel();
    port1.close();
    for (const filter of filters) port1.postMessage(null, [filter.#bits.buffer]);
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
    const carry = (Math.imul(high, blocks) >>> 0) + (multiplyHigh(low, blocks) >>> 0) >= 2 ** 32 ? 1 : 0;
    const start = ((multiplyHigh(high, blocks) + carry) >>> 0) * (1 << (shift - 3));

    for (let i = 0, seed = 0; i < probes; i++) {
      if (i % 8 === 0) {
        const crossed = Math.imul(high, STATE_MULTIPLIER_LOW) + Math.imul(low, STATE_MULTIPLIER_HIGH);
        seed = high = (multiplyHigh(low, STATE_MULTIPLIER_LOW) + crossed) | 0;
        low = Math.imul(low, STATE_MULTIPLIER_LOW);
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
 * The top 32 bits of the product of two 32-bit numbers that are taken as unsigned, from their 16-bit halves.
 * @param {number} a
 * @param {number} b
 */
function multiplyHigh(a, b) {
  const lower = (Math.imul(a >>> 16, b & 0xffff) + (Math.imul(a & 0xffff, b & 0xffff) >>> 16)) | 0;
  const upper = (Math.imul(a & 0xffff, b >>> 16) + (lower & 0xffff)) | 0;
  return (Math.imul(a >>> 16, b >>> 16) + (lower >>> 16) + (upper >>> 16)) | 0;
}
