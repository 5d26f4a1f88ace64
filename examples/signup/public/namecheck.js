// Checks a username as it is typed. No dependencies: copy this file and call attach().

/**
 * The server's reply about a name.
 * @typedef {object} Answer
 * @property {string} [name] The name as the server would save it. Absent if the server could not read the name.
 * @property {boolean} [available] This and the next three are the fields of username_check().
 * @property {string} [reason]
 * @property {string} [message]
 * @property {string} [decided_by]
 * @property {string[]} [suggestions]
 * @property {number} [held_seconds] How long the name is held for this visitor.
 * @property {boolean} [signed_up] The name is that of this visitor's account.
 * @property {string} [instead_of] The name that was asked for, if the visitor had already signed up with another.
 */

/**
 * @typedef {object} State
 * @property {'idle' | 'waiting' | 'checking' | 'available' | 'kept' | 'created' | 'taken' | 'invalid' | 'unknown'} status
 *   "waiting" is the pause, "checking" a request in flight, and "unknown" a request that failed. A name that is "kept"
 *   is held for this visitor, and one that is "created" is the visitor's account.
 * @property {string} name The answer's name, or else what was typed.
 * @property {Answer} [answer]
 * @property {number} [ms] How long the answer took, without the pause.
 * @property {number} [retryAfter] With "unknown", past a rate limit: the seconds until the server will answer again.
 * @property {number} [httpStatus] With "unknown", if a reply came.
 * @property {boolean} [inDoubt] With "unknown": the server may have acted on the request.
 */

/** The reasons for which a well-formed name cannot be had. Any other refusal is "invalid". */
const TAKEN = ['taken', 'reserved', 'held', 'too_similar'];

/** A longer name might not fit in a URL. */
const MAX_LENGTH = 1000;

/** @type {Answer} */
const TOO_LONG = { available: false, reason: 'too_long', message: 'That name is too long.' };

/** Scripts whose keyboards spell a syllable in steps, each of which could be somebody's name. */
const SYLLABIC = /[\p{sc=Hangul}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Han}\p{sc=Bopomofo}]/u;

/**
 * Checks the input's value whenever it changes or its verdict may be out of date, and reports each step to onChange.
 * @param {HTMLInputElement} input
 * @param {object} options
 * @param {(state: State) => void} options.onChange
 * @param {string} [options.url]
 * @param {number} [options.pauseMs]
 * @param {number} [options.timeoutMs]
 * @param {(url: URL, init: RequestInit) => Promise<Response>} [options.send] Stands in for fetch(), to add headers.
 */
export function attach(input, options) {
  const { onChange, url = '/api/check', pauseMs = 250, timeoutMs = 5000, send = (to, init) => fetch(to, init) } = options;
  const currentName = () => input.value.trim();
  const listeners = new AbortController();
  /** @type {AbortController | undefined} */
  let request;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let pause;
  let composing = false;
  /** The input's value when its check began, or null if that check must be repeated when composing ends. */
  let checked = /** @type {string | null} */ (null);

  function cancel() {
    clearTimeout(pause);
    request?.abort();
    request = undefined;
  }

  /**
   * Passes a state on, unless it would find fault with a word that the keyboard has not finished.
   * @param {State} state
   */
  function report(state) {
    const premature = composing && mayBeUnfinished(state);
    if (premature) checked = null;
    onChange(premature ? { status: 'idle', name: state.name } : state);
  }

  /** @param {string} name */
  async function ask(name) {
    report({ status: 'checking', name });
    const mine = (request = new AbortController());
    const timeout = setTimeout(() => mine.abort(), timeoutMs);
    const address = new URL(url, document.baseURI);
    address.searchParams.set('name', name);
    const state = await stateOfRequest(name, send(address, { signal: mine.signal }));
    clearTimeout(timeout);
    if (request !== mine) return;
    if (state.retryAfter) pause = setTimeout(() => ask(name), state.retryAfter * 1000);
    report(state);
  }

  /** @param {number} delayMs */
  function check(delayMs) {
    cancel();
    checked = input.value;
    const name = currentName();
    if (name === '') return report({ status: 'idle', name });
    if (name.length > MAX_LENGTH) return report({ status: 'invalid', name, answer: TOO_LONG });
    report({ status: 'waiting', name });
    pause = setTimeout(() => ask(name), delayMs);
  }

  function checkNow() {
    composing = false;
    check(0);
  }

  /**
   * Checks the new value. A composition that ends unchanged keeps its verdict: a tap on a suggestion ends
   * one, and the suggestion must still be there when the finger lifts.
   * @param {Event} event
   */
  function onEdit(event) {
    composing = event instanceof InputEvent && event.isComposing;
    const onlyComposed = (composing || event.type === 'compositionend') && input.value === checked;
    if (!onlyComposed) check(pauseMs);
  }

  const { signal } = listeners;
  input.addEventListener('input', onEdit, { signal });
  input.addEventListener('compositionend', onEdit, { signal });
  // A verdict goes out of date while the page is hidden, in the back/forward cache or offline.
  document.addEventListener('visibilitychange', () => document.hidden || checkNow(), { signal });
  window.addEventListener('pageshow', (event) => event.persisted && checkNow(), { signal });
  window.addEventListener('online', checkNow, { signal });
  if (input.value !== '') checkNow();

  return {
    /** The name to submit. The server normalizes it. */
    currentName,
    /** Checks without a pause. Call it after setting the input's value from code. */
    checkNow,
    /** Drops the check that is under way. */
    cancel,
    detach() {
      cancel();
      listeners.abort();
    },
  };
}

/**
 * Whether a refusal may go away as the keyboard finishes the word: it is of the name's form, or of half a syllable.
 * @param {State} state
 */
function mayBeUnfinished({ status, name, answer }) {
  if (status === 'invalid' && answer?.reason !== 'blocked') return true;
  return (status === 'invalid' || status === 'taken') && SYLLABIC.test(name);
}

/**
 * Reads the reply to a check, a hold or a sign-up that has just been sent. It never rejects: a failure is "unknown",
 * so that none reads as "taken".
 * @param {string} name
 * @param {Promise<Response>} request
 * @returns {Promise<State>}
 */
export async function stateOfRequest(name, request) {
  const start = performance.now();
  const response = await request.catch(() => null);
  if (response?.status === 413) return { status: 'invalid', name, answer: TOO_LONG };
  if (response?.status === 429) {
    return { status: 'unknown', name, retryAfter: Number(response.headers.get('Retry-After')) || 60 };
  }

  const body = await response?.json().catch(() => null);
  const status = response && body ? statusOf(response, body) : 'unknown';
  // Only the server knows that nothing was saved. A proxy's error says nothing about that.
  if (status === 'unknown') return { status, name, httpStatus: response?.status, inDoubt: body?.saved !== false };
  return { status, name: body.name ?? name, answer: body, ms: performance.now() - start };
}

/**
 * @param {Response} response
 * @param {Answer} answer
 * @returns {State['status']}
 */
function statusOf(response, answer) {
  const isRefusal = response.ok ? answer.available === false : [400, 409].includes(response.status) && answer.message;
  if (isRefusal) return TAKEN.includes(answer.reason ?? '') ? 'taken' : 'invalid';
  if (!response.ok) return 'unknown';
  if (answer.signed_up) return 'created';
  if (answer.held_seconds) return 'kept';
  return answer.available ? 'available' : 'unknown';
}
