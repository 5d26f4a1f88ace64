// Checks a username as it is typed. No dependencies: copy this file and call attach().

/**
 * What namecheck_rules() returns.
 * @typedef {object} Rules
 * @property {number} version
 * @property {number} min_length
 * @property {number} max_length
 * @property {string} alphabet For display.
 * @property {[number, number][]} ranges The alphabet, as inclusive code points.
 * @property {string[]} [languages]
 * @property {string} separators
 * @property {boolean} ignore_case
 * @property {boolean} lowercase
 * @property {Record<string, string>} messages By reason, and "invisible_character" and "space".
 */

/**
 * What username_check() returns, and what the server adds.
 * @typedef {object} Answer
 * @property {boolean} available
 * @property {string} reason
 * @property {string} message
 * @property {string} decided_by "browser" when no request was needed.
 * @property {string} [name] The name as the server would save it.
 * @property {string} [retyped] If an invisible character was refused: the name without any such.
 * @property {string[]} [suggestions]
 * @property {boolean} [cached]
 */

/**
 * @typedef {object} State
 * @property {'idle' | 'waiting' | 'checking' | 'available' | 'taken' | 'invalid' | 'unknown'} status
 *   "waiting" is the pause, "checking" a request in flight, "unknown" a check that failed.
 * @property {string} name What was typed, normalized.
 * @property {Answer} [answer] With "available", "taken" and "invalid".
 * @property {number} [ms] How long the answer took, without the pause.
 * @property {number} [retryAfter] With "unknown", past a rate limit: the seconds until the next check.
 */

/** Rules of any other version are left to the server. */
export const RULES_VERSION = 1;
const MAX_NORMALIZED_BYTES = 4096;

/** The reasons for which a well-formed name cannot be had. Any other refusal is "invalid". */
const TAKEN = ['taken', 'reserved', 'held', 'too_similar'];

/** @type {Answer} For what is too large to send. */
const TOO_LONG = { available: false, reason: 'too_long', message: 'That name is too long.', decided_by: 'browser' };

/** Scripts whose keyboards spell a syllable in steps, each of which could be somebody's name. */
const SYLLABIC = /[\p{sc=Hangul}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Han}\p{sc=Bopomofo}]/u;

/** Controls, blanks, fillers and direction marks, which a message gives by number alone. */
const INVISIBLE = /(?! )[\p{Control}\s\p{Default_Ignorable_Code_Point}\u2800]/u;

const RIGHT_TO_LEFT = /[\u0590-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;

/**
 * Checks the input's value whenever it changes, and reports each step to onChange.
 * @param {HTMLInputElement} input
 * @param {object} options
 * @param {(state: State) => void} options.onChange
 * @param {Rules | null} [options.rules] Without them, the server judges every name.
 * @param {string} [options.url]
 * @param {number} [options.pauseMs]
 * @param {number} [options.timeoutMs]
 * @param {(url: URL, init: RequestInit) => Promise<Response>} [options.send] Stands in for fetch(), to add headers.
 */
export function attach(input, options) {
  const { onChange, url = '/api/check', pauseMs = 250, timeoutMs = 5000, send = (to, init) => fetch(to, init) } = options;
  let rules = ifKnown(options.rules);
  const currentName = () => normalize(input.value, rules);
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

  /**
   * @param {string} name
   * @returns {Promise<State | null>} Null if the check was cancelled meanwhile.
   */
  async function fetchState(name) {
    const mine = (request = new AbortController());
    const timeout = setTimeout(() => mine.abort(), timeoutMs);
    const start = performance.now();
    const address = new URL(url, document.baseURI);
    address.searchParams.set('name', name);
    const state = await send(address, { signal: mine.signal })
      .then((response) => stateOfResponse(name, response, start))
      .catch(() => /** @type {State} */ ({ status: 'unknown', name }));
    clearTimeout(timeout);
    return request === mine ? state : null;
  }

  /** @param {string} name */
  async function ask(name) {
    report({ status: 'checking', name });
    const state = await fetchState(name);
    if (state?.retryAfter) pause = setTimeout(() => ask(name), state.retryAfter * 1000);
    if (state) report(state);
  }

  /**
   * Replaces our refusal with the server's, which alone can name a look-alike, or respell the name.
   * @param {string} name
   * @param {Answer} refusal
   */
  async function explain(name, refusal) {
    const state = await fetchState(name);
    if (state?.answer && (state.answer.message !== refusal.message || state.answer.suggestions?.length)) report(state);
  }

  /** @param {number} delayMs */
  function check(delayMs) {
    cancel();
    checked = input.value;
    const start = performance.now();
    const name = currentName();
    if (name === '') return report({ status: 'idle', name });
    if (isOversize(name)) return report(stateOf(name, judge(name, rules) ?? TOO_LONG, start));

    const refusal = judge(name, rules);
    const refused = refusal && stateOf(name, refusal, start);
    // "jo" and "jo_" are on the way to "jo_ann", so those two complaints wait for the pause.
    if (refused && !['too_short', 'bad_separator'].includes(refusal.reason)) {
      if (refusal.reason === 'bad_character' && !refusal.retyped && !composing && mayBeLookalike(name, rules)) {
        pause = setTimeout(() => explain(name, refusal), delayMs);
      }
      return report(refused);
    }

    report({ status: 'waiting', name });
    pause = setTimeout(() => (refused ? report(refused) : ask(name)), delayMs);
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

  input.addEventListener('input', onEdit, { signal: listeners.signal });
  input.addEventListener('compositionend', onEdit, { signal: listeners.signal });
  if (input.value !== '') check(pauseMs);

  return {
    /** The name to submit. */
    currentName,
    /** Checks without a pause. Call it after setting the input's value from code. */
    checkNow() {
      composing = false;
      check(0);
    },
    /** Applies these rules from the next check on, so that a form need not wait for them. */
    setRules(/** @type {Rules | null} */ loaded) {
      rules = ifKnown(loaded);
    },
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
function mayBeUnfinished({ name, answer }) {
  if (!answer || answer.available) return false;
  return ![...TAKEN, 'blocked'].includes(answer.reason) || SYLLABIC.test(name);
}

/**
 * With languages, the server converts characters that the rules would refuse, so it judges every name.
 * @type {(rules?: Rules | null) => Rules | null}
 */
function ifKnown(rules) {
  return rules?.version === RULES_VERSION && !rules.languages?.length ? rules : null;
}

/**
 * Reads the reply to a check, or the refusal of a sign-up. All else is "unknown", so that no failure reads as "taken".
 * @param {string} name
 * @param {Response} response
 * @param {number} start When the request was sent, by performance.now().
 * @returns {Promise<State>} Rejects if the reply is cut short, or is not JSON.
 */
export async function stateOfResponse(name, response, start) {
  if (response.status === 413) return stateOf(name, TOO_LONG, start);
  if (response.status === 429) {
    return { status: 'unknown', name, retryAfter: Number(response.headers.get('Retry-After')) || 60 };
  }
  const body = await response.json();
  const isRefusal = [400, 409].includes(response.status) && typeof body.message === 'string';
  const isVerdict = response.ok && typeof body.available === 'boolean';
  if (!isRefusal && !isVerdict) return { status: 'unknown', name };
  return stateOf(body.name ?? name, { available: false, reason: 'refused', decided_by: 'rules', ...body }, start);
}

/**
 * @param {string} name
 * @param {Answer} answer
 * @param {number} start When the work began, by performance.now().
 * @returns {State}
 */
export function stateOf(name, answer, start) {
  const refusal = TAKEN.includes(answer.reason) ? 'taken' : 'invalid';
  return { status: answer.available ? 'available' : refusal, name, answer, ms: performance.now() - start };
}

/**
 * Tidies what a person typed, as username_normalize() does.
 * @param {string} typed
 * @param {Rules | null} rules
 * @returns {string}
 */
export function normalize(typed, rules) {
  const trimmed = typed.trim();
  if (isOversize(trimmed)) return trimmed;
  if (!rules) return trimmed.normalize('NFC');

  const disguised = [...trimmed].some((char) => isDisguised(char, rules));
  const compose = (/** @type {string} */ name) => (disguised ? name : name.normalize('NFC'));
  return rules.lowercase ? compose(lower(compose(trimmed), rules)) : compose(trimmed);
}

/** @type {(name: string) => boolean} */
function isOversize(name) {
  return new TextEncoder().encode(name).length > MAX_NORMALIZED_BYTES;
}

/**
 * Lowers all but allowed capitals, and other forms of capitals such as the Kelvin sign.
 * @type {(name: string, rules: Rules) => string}
 */
function lower(name, rules) {
  // The whole name is lowered at once, since a sigma's small form depends on its neighbours.
  const lowered = [...name.toLowerCase()];
  return Array.from(name, (char) => {
    const small = lowered.splice(0, [...char.toLowerCase()].length).join('');
    return isAllowed(char, rules) || (!lowerTwin(char) && char.normalize('NFKC') !== char) ? char : small;
  }).join('');
}

/**
 * Applies the rules to a name as given, as username_check() does, but names no look-alike. It leaves the name's
 * structure, such as a mix of scripts, to the server.
 * @param {string} name
 * @param {Rules | null} rules
 * @returns {Answer | null} The first rule that the name breaks, if any.
 */
export function judge(name, rules) {
  if (!rules) return null;
  /** @type {(reason: string, character?: string, template?: string) => Answer} */
  const refuse = (reason, character = '', template = rules.messages[reason]) => ({
    available: false,
    reason,
    message: template.replace('{character}', () => character),
    decided_by: 'browser',
  });

  const chars = [...name];
  const stranger = chars.find((char) => !isAllowed(char, rules) && !(rules.ignore_case && isLetter(twin(char), rules)));
  if (stranger !== undefined) {
    if (stranger === ' ') return refuse('bad_character', '', rules.messages.space);
    if (!INVISIBLE.test(stranger)) return refuse('bad_character', describe(stranger));
    const retyped = chars.filter((char) => isAllowed(char, rules) || !INVISIBLE.test(char)).join('');
    return { ...refuse('bad_character', describe(stranger), rules.messages.invisible_character), retyped };
  }

  if (chars.length < rules.min_length) return refuse('too_short');
  if (chars.length > rules.max_length) return refuse('too_long');

  const misplaced = chars.some(
    (char, i) => isSeparator(char, rules) && (i === 0 || i === chars.length - 1 || isSeparator(chars[i - 1], rules)),
  );
  return misplaced ? refuse('bad_separator') : null;
}

/**
 * It takes a visible character beyond ASCII, in the name or in the alphabet.
 * @type {(name: string, rules: Rules | null) => boolean}
 */
function mayBeLookalike(name, rules) {
  return [...name, ...(rules?.alphabet ?? '')].some((char) => char > '~' && !INVISIBLE.test(char));
}

/** @type {(char: string, rules: Rules) => boolean} */
function isSeparator(char, rules) {
  return [...rules.separators].includes(char);
}

/** @type {(char: string, rules: Rules) => boolean} */
function isLetter(char, rules) {
  const code = codePoint(char);
  return !isSeparator(char, rules) && rules.ranges.some(([first, last]) => first <= code && code <= last);
}

/** @type {(char: string, rules: Rules) => boolean} */
function isAllowed(char, rules) {
  return isSeparator(char, rules) || isLetter(char, rules);
}

/**
 * Whether NFC would pass a forbidden character off as allowed ones, as it turns the Kelvin sign into K.
 * @type {(char: string, rules: Rules) => boolean}
 */
function isDisguised(char, rules) {
  const composed = char.normalize('NFC');
  if (composed === char || isAllowed(char, rules)) return false;
  return [...composed].every((part) => isAllowed(part, rules) || isLetter(twin(part), rules));
}

/**
 * A character's other case, or itself. The mapping must hold both ways: k's capital is not the Kelvin sign.
 * @type {(char: string) => string}
 */
function twin(char) {
  const upper = char.toUpperCase();
  return lowerTwin(char) ?? (lowerTwin(upper) === char ? upper : char);
}

/** @type {(char: string) => string | null} */
function lowerTwin(char) {
  const lower = char.toLowerCase();
  if (lower === char || [...lower].length > 1) return null;
  // JavaScript spells the capital of Greek "ᾀ" as two letters, so it never leads back to "ᾈ".
  return lower.toUpperCase() === char || /[\u1f88-\u1faf\u1fbc\u1fcc\u1ffc]/.test(char) ? lower : null;
}

/** @type {(char: string) => string} */
function describe(char) {
  const number = `U+${codePoint(char).toString(16).toUpperCase().padStart(4, '0')}`;
  if (INVISIBLE.test(char)) return number;
  if (char <= '~') return `"${char}"`;
  // A mark needs a base, and a right-to-left character must be isolated, or it would reorder the sentence.
  const shown = /\p{Mark}/u.test(char) ? `\u25cc${char}` : RIGHT_TO_LEFT.test(char) ? `\u2068${char}\u2069` : char;
  return `"${shown}" (${number})`;
}

/** @type {(char: string) => number} */
function codePoint(char) {
  return /** @type {number} */ (char.codePointAt(0));
}
