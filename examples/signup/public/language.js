// The page's language: its words, its direction and its digits.

import { element, isolate } from './dom.js';
import en from './words/en.js';
import fa from './words/fa.js';

/** @import { Sentence } from './dom.js' */
/** @typedef {keyof typeof en} Phrase */

/** @type {Record<string, typeof en>} */
const WORDS = { en, fa };

const wanted = [new URLSearchParams(location.search).get('lang') ?? '', ...navigator.languages];

/** The language that the address asks for, as in /?lang=fa, or else the first of the browser's that the page has. */
export const language = wanted.map((tag) => tag.split('-')[0]).find((code) => Object.hasOwn(WORDS, code)) ?? 'en';

const words = WORDS[language];

/** Fills in the page's fixed text, and then shows the page. */
export function translatePage() {
  Object.assign(document.documentElement, { lang: language, dir: words.direction });
  for (const node of document.querySelectorAll('[data-say]')) {
    node.replaceChildren(...say(/** @type {Phrase} */ (node.getAttribute('data-say'))));
  }
  const other = language === 'en' ? 'fa' : 'en';
  Object.assign(element('other-language'), { href: `?lang=${other}`, lang: other, textContent: WORDS[other].ownName });
  element('page').hidden = false;
}

/**
 * Returns a phrase with each {placeholder} filled in, and each [example] set apart as a name.
 * @param {Phrase} phrase
 * @param {Record<string, number | string | string[]>} [values]
 * @returns {Sentence}
 */
export function say(phrase, values = {}) {
  return words[phrase].split(/(\{\w+\}|\[.+?\])/).flatMap((part) => {
    if (part.startsWith('[')) return isolate(part.slice(1, -1));
    return part.startsWith('{') ? format(values[part.slice(1, -1)]) : part;
  });
}

/**
 * @param {number | string | string[]} value
 * @returns {Sentence}
 */
function format(value) {
  if (typeof value === 'number') return [digits(value)];
  if (typeof value === 'string') return [isolate(value)];
  const parts = new Intl.ListFormat(language).formatToParts(value);
  return parts.map((part) => (part.type === 'element' ? isolate(part.value) : part.value));
}

/** @param {number} number */
export function digits(number) {
  return number.toLocaleString(language);
}

/**
 * Says "45 seconds" or "10 minutes".
 * @param {number} seconds
 */
export function duration(seconds) {
  const [number, unit] = seconds > 60 ? [Math.ceil(seconds / 60), 'minute'] : [seconds, 'second'];
  return number.toLocaleString(language, { style: 'unit', unit, unitDisplay: 'long' });
}

/** @param {string} code */
export function languageName(code) {
  return new Intl.DisplayNames(language, { type: 'language' }).of(code) ?? code;
}
