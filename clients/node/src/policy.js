// A policy with no database. It knows nothing of rows or holds.

import { countArgument, languageArgument, refuseUnknown, refuseUnsendable } from './arguments.js';
import { AVAILABLE, Core, CoreError, randomSeed } from './core.js';
import { compilePattern } from './patterns.js';
import { parseVerdict } from './verdicts.js';

/** @import * as api from './index.js' */

/** @type {Core | undefined} Policies share an instance, since each instance reserves gigabytes of address space. */
let shared;

/** @type {FinalizationRegistry<{ core: Core, handle: number }>} */
const unused = new FinalizationRegistry(({ core, handle }) => core.isBroken || core.call('nc_client_free', [handle]));

/** @implements {api.Policy} */
export class Policy {
  #core;
  #handle;
  #tests;
  #language;

  /**
   * @param {api.PolicyDocument | string} document
   * @param {api.LanguageOption} options
   */
  constructor(document, { language, ...rest } = {}) {
    refuseUnknown(rest);
    if (typeof document !== 'string' && (typeof document !== 'object' || document === null)) {
      throw new TypeError("the policy must be an object, such as { preset: 'handle' }, or its JSON");
    }
    this.#language = languageArgument(language) ?? '';

    if (shared === undefined || shared.isBroken) shared = new Core();
    const core = (this.#core = shared);
    const json = typeof document === 'string' ? document : JSON.stringify(document);
    const handle = (this.#handle = core.call('nc_client_policy', [json]));
    unused.register(this, { core, handle });

    core.call('nc_client_info', [handle]);
    this.#tests = { patterns: JSON.parse(core.reply).patterns.map(compileOrRefuse) };
  }

  /**
   * @param {string} name
   * @param {api.LanguageOption} options
   */
  check(name, { language, ...rest } = {}) {
    refuseUnknown(rest);
    const refusal = refuseUnsendable(name);
    if (refusal !== null) return refusal;

    const spoken = languageArgument(language) ?? this.#language;
    const answer = this.#core.call('nc_client_check', [this.#handle, name, '', spoken, 0], this.#tests);
    if (answer === AVAILABLE) this.#core.call('nc_client_verdict', [answer, spoken]);
    return parseVerdict(this.#core.reply);
  }

  /** @param {string} name */
  normalize(name) {
    // Left as it is, for the check to refuse.
    if (refuseUnsendable(name)) return name;
    this.#core.call('nc_client_normalize', [this.#handle, name]);
    return this.#core.reply;
  }

  /**
   * @param {string} name
   * @param {Omit<api.SuggestOptions, 'scope'>} options
   * @returns {string[]}
   */
  suggest(name, { count = 5, language, ...rest } = {}) {
    refuseUnknown(rest);
    countArgument(count);
    const spoken = languageArgument(language) ?? this.#language;
    if (refuseUnsendable(name)) return [];
    this.#core.call('nc_client_suggest', [this.#handle, name, '', spoken, count, randomSeed()], this.#tests);
    return JSON.parse(this.#core.reply);
  }
}

/** @param {string} pattern */
function compileOrRefuse(pattern) {
  try {
    return compilePattern(pattern);
  } catch (error) {
    const message = `the pattern "${pattern}" cannot be used in JavaScript: ${/** @type {Error} */ (error).message}`;
    throw new CoreError({ code: '2201B', message, hint: 'Write it in syntax that PostgreSQL and JavaScript share.' });
  }
}
