// A policy's patterns are in PostgreSQL's syntax. This gives JavaScript's for them.

const WORD = String.raw`\p{Alphabetic}\p{Nd}_`;
const [AFTER_WORD, BEFORE_WORD] = [`(?<=[${WORD}])`, `(?=[${WORD}])`];
const [NOT_AFTER_WORD, NOT_BEFORE_WORD] = [`(?<![${WORD}])`, `(?![${WORD}])`];

/** @type {Record<string, string | undefined>} What stands for each part inside brackets. */
const IN_BRACKETS = {
  '[:alnum:]': String.raw`\p{Alphabetic}\p{Nd}`,
  '[:alpha:]': String.raw`\p{Alphabetic}`,
  '[:ascii:]': String.raw`\p{ASCII}`,
  '[:blank:]': String.raw` \t`,
  '[:cntrl:]': String.raw`\p{Cc}`,
  '[:digit:]': '0-9',
  '[:lower:]': String.raw`\p{Lowercase}`,
  '[:punct:]': String.raw`\p{P}\p{S}`,
  '[:space:]': String.raw`\s`,
  '[:upper:]': String.raw`\p{Uppercase}`,
  '[:word:]': WORD,
  '[:xdigit:]': '0-9A-Fa-f',
  '\\w': WORD,
  '\\b': String.raw`\x08`,
  '\\B': '\\\\',
  ']': '\\]',
};

/** @type {Record<string, string | undefined>} */
const OUTSIDE_BRACKETS = {
  '\\A': '^',
  '\\Z': '$',
  '\\m': `(?:${NOT_AFTER_WORD}${BEFORE_WORD})`,
  '\\M': `(?:${AFTER_WORD}${NOT_BEFORE_WORD})`,
  '\\y': `(?:${NOT_AFTER_WORD}${BEFORE_WORD}|${AFTER_WORD}${NOT_BEFORE_WORD})`,
  '\\Y': `(?:${AFTER_WORD}${BEFORE_WORD}|${NOT_AFTER_WORD}${NOT_BEFORE_WORD})`,
  '\\w': `[${WORD}]`,
  '\\W': `[^${WORD}]`,
  '\\b': String.raw`\x08`,
  '\\B': '\\\\',
  ']': '\\]',
};

/** An escape, a bracket expression (which may start with "]"), or a "]" that closes nothing. */
const PART = /\\.|\[(\^?)(\]?(?:\[([:.=]).*?\3\]|\\.|[^\]\\])*)\]|\]/gsu;
const PART_IN_BRACKETS = /\[([:.=]).*?\1\]|\\.|\]/gsu;

/**
 * Makes an expression that tests a whole name. It throws a SyntaxError for what JavaScript has no means to say.
 * @param {string} pattern
 */
export function compilePattern(pattern) {
  const ignoresCase = pattern.startsWith('(?i)');
  const source = pattern.slice(ignoresCase ? 4 : 0).replace(PART, (part, negation, members) => {
    if (members === undefined) return translate(part, OUTSIDE_BRACKETS);
    return `[${negation}${members.replace(PART_IN_BRACKETS, (/** @type {string} */ each) => translate(each, IN_BRACKETS))}]`;
  });
  // Compiled alone first, as the group would pair the parentheses of "a)(b".
  return RegExp(`^(?:${RegExp(source, 'u').source})$`, ignoresCase ? 'isu' : 'su');
}

/**
 * @param {string} part
 * @param {Record<string, string | undefined>} table
 */
function translate(part, table) {
  const known = table[part];
  if (known !== undefined) return known;
  // The two read these differently.
  if (/^(?:\[|\\[WpPk])/.test(part)) throw new SyntaxError(`${part} is not supported`);
  // PostgreSQL lets any punctuation be escaped.
  return /^\\[^0-9A-Za-z]/.test(part) ? `\\u{${part.codePointAt(1)?.toString(16)}}` : part;
}
