// Helpers for the document. Text reaches it only as text nodes, so markup in a name stays text.

/** @typedef {(string | Node)[]} Sentence */

/** @param {string} id */
export function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Wraps text that may run in the other direction, so that neither it nor the sentence around it is reordered.
 * @param {string} text
 */
export function isolate(text) {
  return Object.assign(document.createElement('bdi'), { textContent: text });
}

/** @param {Sentence} sentence */
export function textOf(sentence) {
  return sentence.map((part) => (typeof part === 'string' ? part : part.textContent)).join('');
}
