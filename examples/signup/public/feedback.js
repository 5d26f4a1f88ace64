// What the form says about the name: its verdict, a countdown and suggestions.

import { element, isolate, textOf } from './dom.js';
import { duration, languageName, say } from './language.js';

/** @import { Sentence } from './dom.js' */
/** @import { Phrase } from './language.js' */
/** @import { State } from './namecheck.js' */

/**
 * A check's state, or one of the page's own.
 * @typedef {Omit<State, 'status'> & {
 *   status: State['status'] | 'holding' | 'submitting' | 'expired' | 'unconfirmed' | 'failed',
 *   failure?: Phrase,
 *   holdEnded?: boolean,
 * }} Feedback
 */

/** @type {Partial<Record<Feedback['status'], Phrase>>} */
const PROGRESS = { waiting: 'checking', checking: 'checking', holding: 'holding', submitting: 'submitting' };

/** @type {Record<string, Phrase>} What to do next, for the reasons whose message does not say. */
const ADVICE = { reserved: 'chooseAnother', blocked: 'chooseWithout' };

const input = /** @type {HTMLInputElement} */ (element('name'));

/** @type {ReturnType<typeof setTimeout> | undefined} */
let nextTick;

/**
 * Shows the rules above the field.
 * @param {{ min_length: number, max_length: number, alphabet: string, separators: string, languages?: string[] }} rules
 */
export function showHint({ min_length: min, max_length: max, alphabet, separators, languages = [] }) {
  const ranges = alphabet.split(/(?<=.-.)(?=.-.)/u);
  const letters = languages
    .filter((code) => code !== 'en' || !ranges.includes('a-z'))
    .map((code) => (code === 'any' ? say('anyLetters') : say('letters', { language: languageName(code) })));
  const characters = [...ranges, ...letters.map(textOf), [...separators].join('\u00a0')].filter(Boolean);
  element('hint').replaceChildren(...say('hint', { min, max, characters }));
}

/**
 * @param {Feedback} state
 * @param {object} handlers
 * @param {(name: string) => void} handlers.onChoice Gets the suggestion that the person chooses.
 * @param {() => void} handlers.onTimeUp Is called when a hold, or the wait after too many requests, is over.
 */
export function showFeedback(state, { onChoice, onTimeUp }) {
  const { status, answer } = state;
  const refused = status === 'taken' || status === 'invalid';
  const suggestions = (refused && answer?.suggestions) || [];
  const progress = PROGRESS[status];

  keepHeight();
  element('signup').dataset.status = status;
  input.setAttribute('aria-invalid', String(refused));
  element('submit').replaceChildren(...say(status === 'created' ? 'signedUp' : 'signUp'));
  element('progress').replaceChildren(...(progress ? say(progress) : []));
  showSuggestions(suggestions, onChoice);
  const timeLeft = startCountdown(state, onTimeUp);
  announce('verdict', [Boolean(state.holdEnded) && say('holdEnded'), ...verdictLines(state)]);
  announce('spoken', [timeLeft, suggestions.length > 0 && say('suggestionsFollow')]);
}

/** Stops the space under the field from shrinking, which would pull "Sign up" to where a suggestion was. */
function keepHeight() {
  const feedback = element('feedback');
  feedback.style.minHeight = `${feedback.getBoundingClientRect().height}px`;
}

/**
 * Says what happened, and what to do next.
 * @param {Feedback} state
 * @returns {(Sentence | false)[]}
 */
function verdictLines({ status, name, answer, retryAfter, failure = 'signUpFailed' }) {
  switch (status) {
    case 'available':
    case 'expired':
      return [[answer?.message ?? ''], name !== input.value && say('savedAs', { name })];
    case 'taken':
    case 'invalid':
      return refusalLines(answer ?? {});
    case 'kept':
      return [say('kept', { name })];
    case 'created':
      return [answer?.instead_of !== undefined && say('signedUpEarlier'), say('created', { name })];
    case 'unconfirmed':
      return [say('unconfirmed')];
    case 'unknown':
      return [say(retryAfter ? 'tooManyRequests' : 'checkFailed'), say('canStillSignUp')];
    case 'failed':
      return [say(retryAfter ? 'tooManyRequests' : failure)];
    default:
      return [];
  }
}

/**
 * The database words a refusal in the page's language, except for a name that never reached it.
 * @param {NonNullable<State['answer']>} answer
 * @returns {(Sentence | false)[]}
 */
function refusalLines({ name, reason = '', message = '' }) {
  if (name === undefined) return [say(reason === 'too_long' ? 'tooLong' : 'malformed')];
  return [[message], reason in ADVICE && say(ADVICE[reason])];
}

/**
 * Counts down what is left of a hold, or of the wait after too many requests. Returns the countdown's first words.
 * @param {Feedback} state
 * @param {() => void} onTimeUp
 */
function startCountdown({ status, answer, retryAfter }, onTimeUp) {
  clearTimeout(nextTick);
  element('countdown').replaceChildren();
  const seconds = retryAfter ?? answer?.held_seconds;
  if (!seconds || status === 'created') return false;

  const phrase = status === 'kept' ? 'holdEndsIn' : status === 'failed' ? 'tryAgainIn' : 'checkingAgainIn';
  const words = (/** @type {number} */ left) => say(phrase, { time: duration(left) });
  // Each tick reads the clock, since timers stop while a device sleeps.
  const endsAt = Date.now() + seconds * 1000;
  function tick() {
    const leftMs = endsAt - Date.now();
    if (leftMs <= 0) return onTimeUp();
    element('countdown').replaceChildren(...words(Math.ceil(leftMs / 1000)));
    nextTick = setTimeout(tick, leftMs % 1000 || 1000);
  }
  tick();
  return words(seconds);
}

/**
 * @param {string[]} names
 * @param {(name: string) => void} onChoice
 */
function showSuggestions(names, onChoice) {
  const buttons = names.map((name) => {
    const button = document.createElement('button');
    button.type = 'button';
    button.append(isolate(name));
    button.addEventListener('click', () => onChoice(name));
    return button;
  });
  // Removing the focused button would send a keyboard's user back to the top of the page.
  if (element('suggestions').contains(document.activeElement)) input.focus();
  element('suggestions').replaceChildren(...buttons);
}

/**
 * Writes lines to a live region. Screen readers repeat one whenever it is written, so only a change is written.
 * @param {string} id
 * @param {(Sentence | false)[]} lines
 */
function announce(id, lines) {
  const parts = lines.filter((line) => line !== false).flatMap((line, number) => (number > 0 ? ['\n', ...line] : line));
  if (element(id).textContent !== textOf(parts)) element(id).replaceChildren(...parts);
}
