# Migrations and maintenance on a watched table.  None may fail.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node phrase);
use Namecheck::Cases qw(run_cases);
use Namecheck::Tables qw(users);

my $node = start_quiet_node('ddl', 'allow_in_place_tablespaces = on');
my $insert = q{INSERT INTO users VALUES (0, 'Added')};
my %rewritten = (state => 'stale', detail => phrase('The table', 'have changed'));
my %new_key = (state => 'stale', detail => phrase('The key has changed'));
my %key_written = (
	state => 'stale',
	detail => phrase('A write could not be added'),
	undone => 'stale');
my $any_case = 'SELECT unnest(ARRAY[name, upper(name), lower(name)]) FROM users';
my $mixed_case = users() . 'UPDATE users SET name = initcap(name);';

$node->safe_psql('postgres', q{CREATE EXTENSION citext; CREATE TABLESPACE spare LOCATION ''});

my @types = (
	{
		name => 'a longer varchar, with no rewrite',
		setup => users() . 'ALTER TABLE users ALTER name TYPE varchar(20)',
		change => "ALTER TABLE users ALTER name TYPE varchar(40); $insert"
	},
	{
		name => 'text to varchar, with no rewrite',
		change => 'ALTER TABLE users ALTER name TYPE varchar',
		%new_key
	},
	{
		name => 'text to citext, with no rewrite',
		setup => $mixed_case,
		change => 'ALTER TABLE users ALTER name TYPE citext',
		names => 'SELECT unnest(ARRAY[name::text, upper(name)]) FROM users',
		%new_key
	},
	{
		name => 'text to citext, and a write',
		change => "ALTER TABLE users ALTER name TYPE citext; $insert",
		names => 'SELECT upper(name) FROM users',
		%key_written
	},
	{
		name => 'a rewrite that changes every name',
		change => q{ALTER TABLE users ALTER name TYPE text USING 'new' || name},
		%rewritten
	},
	{
		name => 'a rewrite for another column',
		change => "ALTER TABLE users ALTER id TYPE bigint; $insert",
		%rewritten
	},
	{
		name => 'columns added and dropped',
		change => "ALTER TABLE users ADD bio text DEFAULT ''; $insert; ALTER TABLE users DROP id",
		signup => q{INSERT INTO users VALUES ('newcomer')}
	});

push @types,
  {
	name => 'a new expression for a generated column',
	setup => q{CREATE TABLE users (id int, name text GENERATED ALWAYS AS ('user' || id::text) STORED UNIQUE);
			   INSERT INTO users SELECT generate_series(1, 100)},
	change => q{ALTER TABLE users ALTER name SET EXPRESSION AS ('new' || id::text)},
	signup => 'INSERT INTO users VALUES (0)',
	%rewritten
  }
  if $node->pg_version >= 17;

my @maintenance = (
	{ name => 'TRUNCATE', change => "TRUNCATE users; $insert", %rewritten },
	{
		name => 'TRUNCATE and COPY FREEZE',
		change => q{TRUNCATE users; COPY users FROM PROGRAM 'echo 0,frozen' (FORMAT csv, FREEZE)},
		%rewritten
	},
	{ name => 'CLUSTER', change => "CLUSTER users USING users_name_key; $insert", %rewritten },
	{ name => 'SET UNLOGGED', change => "ALTER TABLE users SET UNLOGGED; $insert", %rewritten },
	{ name => 'SET TABLESPACE', change => 'ALTER TABLE users SET TABLESPACE spare', %rewritten },
	{ name => 'VACUUM FULL', change => "VACUUM FULL users; $insert", alone => 1, %rewritten },
	{ name => 'VACUUM FREEZE', change => 'VACUUM (FREEZE, ANALYZE) users, pg_trigger', alone => 1 },
	{ name => 'REINDEX', change => "REINDEX TABLE users; $insert" },
	{
		name => 'REINDEX CONCURRENTLY',
		change => "REINDEX TABLE CONCURRENTLY users; $insert",
		alone => 1,
		snapshot => 0
	},
	{
		name => 'REINDEX CONCURRENTLY of a named index',
		watch => q{'users', 'name', index_name => 'users_name_key'},
		change => "REINDEX INDEX CONCURRENTLY users_name_key; $insert",
		alone => 1,
		snapshot => 0
	});

my @renames = (
	{
		name => 'a renamed table',
		change => "ALTER TABLE users RENAME TO people; INSERT INTO people VALUES (0, 'added')",
		names => 'SELECT name FROM people',
		signup => q{INSERT INTO people VALUES (0, 'newcomer')}
	},
	{
		name => 'a renamed schema',
		change => "$insert; ALTER SCHEMA app RENAME TO other",
		names => 'SELECT name FROM other.users',
		signup => q{INSERT INTO other.users VALUES (0, 'newcomer')}
	},
	{
		name => 'SET SCHEMA',
		change => "$insert; CREATE SCHEMA other; ALTER TABLE users SET SCHEMA other",
		names => 'SELECT name FROM other.users',
		signup => q{INSERT INTO other.users VALUES (0, 'newcomer')}
	},
	{
		name => 'a renamed column',
		change => "ALTER TABLE users RENAME name TO handle; $insert",
		names => 'SELECT handle FROM users',
		%rewritten
	},
	{
		name => 'a write while the column had another name',
		change => "ALTER TABLE users RENAME name TO handle; $insert;
				   ALTER TABLE users RENAME handle TO name",
		%rewritten
	},
	{
		name => 'a new column that takes the name',
		setup => users() . q{
			ALTER TABLE users ADD handle text UNIQUE; UPDATE users SET handle = 'handle' || id},
		change => 'ALTER TABLE users DROP name; ALTER TABLE users RENAME handle TO name',
		%new_key
	},
	{ name => 'a renamed index', change => "ALTER INDEX users_name_key RENAME TO renamed; $insert" },
	{
		name => 'a renamed index that was named',
		watch => q{'users', 'name', index_name => 'users_name_key'},
		change => "ALTER INDEX users_name_key RENAME TO renamed; $insert",
		%rewritten
	});

my @drops = (
	{ name => 'a dropped table', change => 'DROP TABLE users', names => q{SELECT 'user1'}, state => 'none' },
	{
		name => 'a dropped schema',
		change => 'DROP SCHEMA app CASCADE',
		names => q{SELECT 'user1'},
		state => 'none'
	},
	{
		name => 'a table dropped and made again',
		change => 'DROP TABLE users;' . users(200) . q{SELECT namecheck_watch('users', 'name')},
		state => 'building',
		detail => phrase('no filter yet')
	},
	{
		name => 'a dropped column',
		change => 'ALTER TABLE users DROP name; INSERT INTO users VALUES (0)',
		names => q{SELECT 'user1'},
		exact => 0,
		state => 'unavailable',
		detail => phrase('does not exist', 'Run: SELECT namecheck_unwatch('),
		undone => 'stale',
		unwatch => 1
	},
	{
		name => 'a column that is no longer a string',
		change => 'ALTER TABLE users ALTER name TYPE int USING id; INSERT INTO users VALUES (0, 0)',
		names => 'SELECT name::text FROM users',
		exact => 0,
		state => 'unavailable',
		detail => phrase('has type integer', 'Run: SELECT namecheck_unwatch('),
		undone => 'stale',
		unwatch => 1
	},
	{
		name => 'a dropped index',
		change => "ALTER TABLE users DROP CONSTRAINT users_name_key; $insert",
		exact => 0,
		snapshot => 0,
		state => 'unavailable',
		detail => phrase('no valid unique index', 'Run: CREATE UNIQUE INDEX CONCURRENTLY'),
		undone => 'stale'
	},
	{
		name => 'a write while there was no index',
		change => "ALTER TABLE users DROP CONSTRAINT users_name_key; $insert;
				   ALTER TABLE users ADD UNIQUE (name)",
		%key_written
	});

my @keys = (
	{
		name => 'a new index that changes the key',
		setup => $mixed_case,
		change => 'CREATE UNIQUE INDEX ON users (lower(name))',
		names => $any_case,
		%new_key
	},
	{
		name => 'the same, built concurrently',
		setup => $mixed_case,
		change => 'CREATE UNIQUE INDEX CONCURRENTLY ON users (lower(name))',
		names => $any_case,
		alone => 1,
		snapshot => 0,
		%new_key
	},
	{
		name => 'a write under a key that came and went',
		change => "CREATE UNIQUE INDEX folded ON users (lower(name)); $insert; DROP INDEX folded",
		%key_written
	},
	{
		name => 'a partial index replaced by a full one',
		setup => users() . 'ALTER TABLE users DROP CONSTRAINT users_name_key;
							CREATE UNIQUE INDEX part ON users (name) WHERE id < 50',
		names_before => 'SELECT name FROM users WHERE id < 50',
		change => 'DROP INDEX part; CREATE UNIQUE INDEX ON users (name)',
		%new_key
	},
	{
		name => 'a partial index on a column that old rows do not store',
		change => 'ALTER TABLE users DROP CONSTRAINT users_name_key, ADD active boolean DEFAULT true;
				   CREATE UNIQUE INDEX ON users (name) WHERE active',
		%new_key
	},
	{
		name => 'an index that leaves the key alone',
		change => "CREATE INDEX ON users (upper(name)); CREATE UNIQUE INDEX ON users (name); $insert"
	},
	{
		name => 'two indexes that could each decide',
		setup => users() . 'CREATE UNIQUE INDEX ON users (lower(name))',
		change => "CREATE UNIQUE INDEX ON users (replace(name, '.', '')); $insert",
		state => 'unavailable',
		detail => phrase('several unique indexes', 'index_name =>'),
		undone => 'stale'
	});

run_cases($node, {}, @types, @maintenance, @renames, @drops, @keys);

done_testing();
