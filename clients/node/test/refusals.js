// A policy for users.name, and a name that it refuses for each reason. The table must have "alice".

export const EVERY_POLICY = `
  CREATE TABLE teams (name text); CREATE UNIQUE INDEX ON teams (lower(name));
  INSERT INTO teams VALUES ('editors'); SELECT namecheck_watch('teams', 'name');
  CREATE INDEX ON users (username_skeleton(name));
  CREATE INDEX ON teams (username_skeleton(name));
  ALTER TABLE users ADD CONSTRAINT no_xn CHECK (name !~ '^xn');
  SELECT namecheck_set_rules(), namecheck_reserve('{admin}'), namecheck_block('{toad}'),
         namecheck_set_option('lookalikes', 'on'),
         namecheck_set_option('languages', 'ru'),
         namecheck_set_option('patterns', '[{"pattern": "[^0-9].*", "message": "Use at least one letter first."}]');
  SELECT username_hold('bob', 'one');`;

export const REASONS = {
  al: 'too_short',
  ['a'.repeat(31)]: 'too_long',
  'bo!b': 'bad_character',
  'bo"b': 'bad_character',
  'bo\\b': 'bad_character',
  'bo\nb': 'bad_character',
  'bo\u200bb': 'bad_character',
  'bo\u0301b': 'bad_character',
  'bo😀b': 'bad_character',
  'bob.': 'bad_separator',
  bobж: 'mixed_scripts',
  '1bob': 'bad_format',
  xnbob: 'bad_format',
  admin: 'reserved',
  'mr.toad': 'blocked',
  bob: 'held',
  alice: 'taken',
  editors: 'taken',
  a1ice: 'too_similar',
};

/** What a watched table that Citus distributes can have of that, and "alice". Citus needs each statement sent alone. */
export const SHARDED_POLICY = [
  "ALTER TABLE users ADD CONSTRAINT no_xn CHECK (name !~ '^xn')",
  "INSERT INTO users VALUES ('alice')",
  `SELECT namecheck_set_rules(alphabet => 'a-zA-Z0-9'), namecheck_reserve('{admin}'), namecheck_block('{toad}'),
          namecheck_set_option('pattern', '[^0-9].*')`,
  "SELECT username_hold('bob', 'one', '1 hour')",
];

export const SHARDED_REASONS = Object.fromEntries(
  Object.entries(REASONS).filter(([name]) => !['editors', 'a1ice', 'bobж'].includes(name)),
);

/** A value that reads like a refusal, for a row that an error quotes. */
export const MISLEADING = 'name in column "name" of relation "users" is reserved in namespace "default" [namecheck_reserved]';
