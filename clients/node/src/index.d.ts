/** What is used of a node-postgres `Pool`. */
export interface Pool {
  query(query: Query): Promise<{ rows: any[] }>;
  connect(callback: (error: Error | undefined, connection: Connection | undefined) => void): void;
  readonly ending?: boolean;
}

export interface Connection {
  query(query: Query): Promise<{ rows: any[] }>;
  readonly processID?: number | null;
  release(destroy?: boolean): void;
  on(event: 'error', listener: (error: Error) => void): unknown;
  off(event: 'error', listener: (error: Error) => void): unknown;
}

export interface Query {
  name?: string;
  text: string;
  values?: any[];
}

export interface LanguageOption {
  /** Of messages: a code such as `'fa'`, or an `Accept-Language` header. */
  language?: string | null;
}

export interface ScopeOption {
  scope?: Scope | null;
}

export interface Options extends LanguageOption {
  /** Default: `'default'`. */
  namespace?: string;
  /** Keep a copy of the filter in this process. Default: false. */
  mirror?: boolean;
  /** Use prepared statements. Default: only if the mirror finds no pooler between it and the server. */
  prepare?: boolean;
  /** The most by which an answer from the mirror can be out of date. Default: 1000. */
  maxLagMs?: number;
  /** The most that the mirror's filters may take. Default: 2 GiB. */
  maxMemoryBytes?: number;
  /** The most that the mirror spends on remembering taken names, at 8 bytes each. 0 remembers none. Default: 8 MiB. */
  takenBytes?: number;
  /** True only for names that meet the tables' CHECK constraints, and the patterns that the mirror cannot run. */
  predicate?: (name: string) => boolean;
  /** Told why the mirror does not answer, once for each cause. Default: `process.emitWarning`. */
  onWarning?: (warning: Error) => void;
}

export type Reason =
  | 'available'
  | 'taken'
  | 'held'
  | 'too_similar'
  | 'reserved'
  | 'blocked'
  | 'too_short'
  | 'too_long'
  | 'bad_character'
  | 'bad_separator'
  | 'mixed_scripts'
  | 'bad_format';

export interface Verdict {
  available: boolean;
  reason: Reason;
  /** A sentence for the person. It can quote a character of the name, so escape it. */
  message: string;
  /** `cache` is a taken name that the mirror remembers. */
  decidedBy: 'mirror' | 'cache' | 'rules' | 'reserved' | 'held' | 'filter' | 'index';
  details: Details;
}

/** The particulars of a refusal, as from `username_explain`, without those that are for moderators. */
export interface Details {
  /** The length that was missed, in characters. */
  limit?: number;
  character?: string;
  /** Of that character, in code points from 1. */
  position?: number;
  separators?: string;
  /** The number of the pattern that refused the name, from 1. */
  pattern?: number;
  constraint?: string;
  /** When the hold ends, in ISO 8601. */
  until?: string;
}

/** The values of a composite index's other columns, such as a tenant. */
export type Scope = Record<string, string | number | bigint | boolean | null>;

export interface CheckOptions extends ScopeOption, LanguageOption {
  /** The name of the user's own row or hold. */
  currentName?: string | null;
  /** Check as this holder. */
  holder?: string | null;
}

export interface SuggestOptions extends ScopeOption, LanguageOption {
  /** Default: 5. */
  count?: number;
}

export interface HoldOptions extends ScopeOption, LanguageOption {
  /** Milliseconds, or a PostgreSQL interval such as `'15 minutes'`. Default: 10 minutes. */
  duration?: number | string;
}

export type State =
  | 'off'
  | 'starting'
  | 'waiting'
  | 'downloading'
  | 'ready'
  | 'stale'
  | 'denied'
  | 'unsupported'
  | 'over_memory'
  | 'closed';

export interface Stats {
  /** The mirror answers only while this is `ready`. */
  state: State;
  /** Why the mirror does not answer, if that is known. */
  detail: string | null;
  /** The age of the last poll that confirmed the copy. Null while the copy cannot be used at all. */
  lagMs: number | null;
  memoryBytes: number;
  /** Downloads of a filter that have begun. */
  downloads: number;
  /** Taken names that the mirror remembers. */
  remembered: number;
  /** Calls of `check` and `certainlyAvailable`. */
  checks: number;
  fromMirror: number;
  fromCache: number;
  /** The share of `checks` that the mirror or the cache answered. */
  localShare: number;
}

export class Namecheck {
  constructor(pool: Pool, options?: Options);
  /** Resolves once the mirror answers. Rejects after `timeoutMs` (30,000), or at once if waiting cannot help. */
  ready(options?: { timeoutMs?: number }): Promise<void>;
  /** Whether inserting this very string would succeed now. */
  check(name: string, options?: CheckOptions): Promise<Verdict>;
  /** True if the mirror knows that the name is available. False means "ask the database". Does no I/O. */
  certainlyAvailable(name: string, options?: ScopeOption): boolean;
  /** Available names that resemble this one. */
  suggest(name: string, options?: SuggestOptions): Promise<string[]>;
  /** Checks the name and, if it is available, keeps it for the holder. */
  hold(name: string, holder: string, options?: HoldOptions): Promise<Verdict>;
  /** Ends the holder's hold on the name, and says whether there was one. */
  release(name: string, holder: string, options?: ScopeOption): Promise<boolean>;
  /** What a person typed, trimmed, composed and lowered as the rules suggest. */
  normalize(name: string): Promise<string>;
  stats(): Stats;
  /** Stops the mirror and frees its memory. The pool stays open, and later checks go to the database. */
  close(): Promise<void>;
}

/** The document that `namecheck_apply` takes and `namecheck_policy` gives. */
export interface PolicyDocument {
  preset?: string;
  languages?: string[] | string;
  min_length?: number;
  max_length?: number;
  alphabet?: string;
  separators?: string;
  mixed_scripts?: boolean;
  reserved?: string[];
  blocked?: string[];
  blocked_anywhere?: string[];
  allowed?: string[];
  patterns?: { pattern: string; message?: string | Record<string, string> }[];
  /** Other options, such as `cooldown`, matter only in a database. */
  [option: string]: unknown;
}

/** A policy with no database. It knows nothing of rows or holds. */
export class Policy {
  /** Throws an `Error` with an SQLSTATE for its `code`, and perhaps a `hint`, if the document is wrong. */
  constructor(document: PolicyDocument | string, options?: LanguageOption);
  /** Whether the rules, lists and patterns accept this very string. */
  check(name: string, options?: LanguageOption): Verdict;
  /** The name as it should be checked and stored. */
  normalize(name: string): string;
  /** Names like this one that the policy accepts. */
  suggest(name: string, options?: Omit<SuggestOptions, 'scope'>): string[];
}

/** Which of a table's own errors are about the name. `language` words those; `namecheck.language` words the policy's. */
export interface ErrorOptions extends LanguageOption {
  /** The name's column, as the database spells it. A duplicate in an index that reads it is `taken`. */
  column?: string;
  /** Unique indexes and exclusion constraints (`taken`), and CHECK constraints (`bad_format`), by name. */
  constraints?: string[];
}

/** The verdict for a write that was refused for its name, or null for any other error. */
export function verdictFromError(error: unknown, options?: ErrorOptions): Verdict | null;
