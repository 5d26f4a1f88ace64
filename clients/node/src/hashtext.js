// PostgreSQL's hashtext() on a little-endian server. Citus uses it to shorten the names of a shard's constraints.

const SEED = (0x9e3779b9 + 3923095) | 0;
const BLOCK_BYTES = 12;
const BLOCK_ROTATIONS = [4, 6, 8, 16, 19, 4];
const FINAL_ROTATIONS = [14, 11, 25, 16, 4, 14, 24];

/**
 * @param {Uint8Array} text
 * @returns {number} A signed 32-bit integer.
 */
export function hashtext(text) {
  let a = (SEED + text.length) | 0;
  let b = a;
  let c = a;

  let at = 0;
  for (; at + BLOCK_BYTES <= text.length; at += BLOCK_BYTES) {
    a = (a + wordAt(text, at)) | 0;
    b = (b + wordAt(text, at + 4)) | 0;
    c = (c + wordAt(text, at + 8)) | 0;
    for (let i = 0; i < BLOCK_ROTATIONS.length; i++) {
      const mixed = (a - c) ^ rotate(c, BLOCK_ROTATIONS[i]);
      a = b;
      b = (c + b) | 0;
      c = mixed;
    }
  }

  a = (a + wordAt(text, at)) | 0;
  b = (b + wordAt(text, at + 4)) | 0;
  c = (c + (wordAt(text, at + 8) << 8)) | 0;
  for (let i = 0; i < FINAL_ROTATIONS.length; i++) {
    const mixed = ((c ^ b) - rotate(b, FINAL_ROTATIONS[i])) | 0;
    c = a;
    a = b;
    b = mixed;
  }
  return b;
}

/**
 * Reads four bytes as a little-endian number. Those past the end count as zero.
 * @param {Uint8Array} text
 * @param {number} at
 */
function wordAt(text, at) {
  let word = 0;
  for (let i = Math.min(at + 4, text.length) - 1; i >= at; i--) word = (word << 8) | text[i];
  return word;
}

/**
 * @param {number} word
 * @param {number} bits To the left.
 */
function rotate(word, bits) {
  return (word << bits) | (word >>> (32 - bits));
}
