# Every way of writing a name, and every way of writing around the trigger.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node session phrase);
use Namecheck::Cases qw(run_cases);
use Namecheck::Tables qw(users);

my $node = start_quiet_node('triggers', 'max_prepared_transactions = 1');
my $trigger = 'namecheck_users_name_row';
my $insert = q{INSERT INTO users VALUES (0, 'smuggled')};
my $watch_again = q{Run: SELECT namecheck_watch('app.users', 'name')};
my $decorate = q{
	CREATE FUNCTION decorate() RETURNS trigger LANGUAGE plpgsql
		AS $$BEGIN NEW.name := NEW.name || '.' || NEW.id; RETURN NEW; END$$;
	CREATE TRIGGER zz_decorate BEFORE INSERT OR UPDATE ON users
		FOR EACH ROW EXECUTE FUNCTION decorate();};

my @writes = (
	{ name => 'INSERT', change => $insert },
	{ name => 'UPDATE', change => q{UPDATE users SET name = name || 'x'} },
	{ name => 'COPY', change => q{COPY users FROM PROGRAM 'echo 0,copied; echo 0,' (FORMAT csv)} },
	{
		name => 'an upsert',
		change => q{INSERT INTO users VALUES (0, 'user1'), (0, 'fresh')
					ON CONFLICT (name) DO UPDATE SET name = 'upserted'}
	},
	{
		name => 'MERGE',
		change => q{MERGE INTO users USING (VALUES (1), (0)) AS new (id) ON users.id = new.id
					WHEN MATCHED THEN UPDATE SET name = 'merged'
					WHEN NOT MATCHED THEN INSERT VALUES (0, 'fresh')}
	},
	{
		name => 'a write through a view, in a CTE',
		setup => users() . 'CREATE VIEW people AS TABLE users',
		change => q{WITH w AS (INSERT INTO people VALUES (0, 'viewed')) SELECT 1}
	},
	{
		name => 'a cascaded update',
		setup => users() . q{
			CREATE TABLE accounts (name text PRIMARY KEY);
			INSERT INTO accounts SELECT name FROM users UNION SELECT 'newcomer';
			ALTER TABLE users ADD FOREIGN KEY (name) REFERENCES accounts ON UPDATE CASCADE},
		change => q{UPDATE accounts SET name = 'cascaded' WHERE name = 'user1'}
	},
	{
		name => 'SET CONSTRAINTS ALL DEFERRED',
		change => "SET CONSTRAINTS ALL DEFERRED; $insert"
	},
	{
		name => 'the replica role',
		change => "SET LOCAL session_replication_role = replica; $insert;
				   UPDATE users SET name = 'replicated' WHERE id = 1"
	},
	{
		name => 'a BEFORE trigger that changes the name',
		setup => users() . $decorate,
		change => "$insert; UPDATE users SET id = -id"
	},
	{
		name => 'a generated column',
		setup => q{
			CREATE TABLE users (id int, given text,
				name text GENERATED ALWAYS AS (lower(given) || id::text) STORED UNIQUE);
			INSERT INTO users SELECT i, 'User' FROM generate_series(1, 100) AS i},
		change => "$insert; UPDATE users SET id = -id"
	});
$_->{names} = 'SELECT name FROM users WHERE name IS NOT NULL' for @writes;

my @bypasses = (
	{
		name => 'Rails fixtures',
		change => "ALTER TABLE users DISABLE TRIGGER ALL; $insert;
				   ALTER TABLE users ENABLE TRIGGER ALL",
		state => 'unavailable',
		detail => phrase('is not set to ENABLE ALWAYS', $watch_again)
	},
	{
		name => 'ENABLE TRIGGER ALL, then the replica role',
		change => "ALTER TABLE users ENABLE TRIGGER ALL;
				   SET LOCAL session_replication_role = replica; $insert",
		state => 'unavailable',
		detail => phrase('is not set to ENABLE ALWAYS', $watch_again)
	},
	{
		name => 'ENABLE REPLICA TRIGGER',
		change => "ALTER TABLE users ENABLE REPLICA TRIGGER $trigger; $insert",
		state => 'unavailable',
		detail => phrase('is not set to ENABLE ALWAYS', $watch_again)
	},
	{
		name => 'a trigger left disabled',
		change => "ALTER TABLE users DISABLE TRIGGER USER; $insert",
		state => 'unavailable',
		detail => phrase('app.users is disabled', $watch_again)
	},
	{
		name => 'a trigger disabled and put back as it was',
		change => "ALTER TABLE users DISABLE TRIGGER $trigger; $insert;
				   ALTER TABLE users ENABLE ALWAYS TRIGGER $trigger",
		state => 'stale',
		detail => phrase('trigger have changed')
	},
	{
		name => 'a rebuild between two bypasses of one transaction',
		change => "BEGIN; ALTER TABLE users DISABLE TRIGGER $trigger;
				   ALTER TABLE users ENABLE ALWAYS TRIGGER $trigger;
				   SELECT namecheck_rebuild();
				   ALTER TABLE users DISABLE TRIGGER $trigger; $insert;
				   ALTER TABLE users ENABLE ALWAYS TRIGGER $trigger; COMMIT",
		alone => 1,
		state => 'stale',
		detail => phrase('trigger have changed')
	},
	{
		name => 'a bypass in a prepared transaction',
		change => "BEGIN; ALTER TABLE users DISABLE TRIGGER $trigger; $insert;
				   ALTER TABLE users ENABLE ALWAYS TRIGGER $trigger;
				   PREPARE TRANSACTION 'load'; COMMIT PREPARED 'load'",
		alone => 1,
		state => 'stale',
		detail => phrase('trigger have changed')
	},
	{
		name => 'a bypass rolled back to a savepoint',
		change => "SAVEPOINT s; ALTER TABLE users DISABLE TRIGGER ALL; $insert;
				   ROLLBACK TO s; INSERT INTO users VALUES (0, 'honest')"
	},
	{
		name => 'a dropped trigger',
		change => "DROP TRIGGER $trigger ON users; $insert",
		state => 'unavailable',
		detail => phrase('has been dropped', $watch_again)
	},
	{
		name => 'a dropped trigger, with options to keep',
		watch => q{'users', 'name', false_positive_rate => 0.001, capacity => 5000},
		change => "DROP TRIGGER $trigger ON users; $insert",
		state => 'unavailable',
		detail => phrase('false_positive_rate => 0.001, capacity => 5000')
	},
	{
		name => 'both triggers dropped',
		change => "DROP TRIGGER $trigger ON users;
				   DROP TRIGGER namecheck_users_name_truncate ON users; $insert",
		state => 'none'
	},
	{
		name => 'a write between unwatch and watch',
		change => "SELECT namecheck_unwatch('users', 'name'); $insert;
				   SELECT namecheck_watch('users', 'name')",
		state => 'building',
		detail => phrase('no filter yet')
	},
	{
		name => 'watching again',
		change => "SELECT namecheck_watch('users', 'name'); $insert"
	},
	{
		name => 'a renamed trigger',
		change => "ALTER TRIGGER $trigger ON users RENAME TO renamed; $insert",
		state => 'stale',
		detail => phrase('trigger have changed')
	});

# Each misses the UPDATE below, or sees it before the name is final.
my %replacements = (
	'INSERT only' => 'AFTER INSERT ON users FOR EACH ROW',
	'UPDATE OF' => 'AFTER INSERT OR UPDATE OF name ON users FOR EACH ROW',
	'WHEN' => 'AFTER INSERT OR UPDATE ON users FOR EACH ROW WHEN (NEW.id > 0)',
	'BEFORE' => 'BEFORE INSERT OR UPDATE ON users FOR EACH ROW');
my @replaced = map {
	{
		name => "a trigger replaced by one with $_",
		setup => users() . $decorate,
		change => "CREATE OR REPLACE TRIGGER $trigger $replacements{$_}
					   EXECUTE FUNCTION namecheck_trigger('1', 'default', 'name');
				   ALTER TABLE users ENABLE ALWAYS TRIGGER $trigger;
				   UPDATE users SET id = -id",
		state => 'unavailable',
		detail => phrase('is not as namecheck_watch() creates it', $watch_again)
	}
} sort keys %replacements;

run_cases($node, {}, @writes, @bypasses, @replaced);

my $dba = session($node);

# Two versions of the trigger's row have one xmin, and the rewrite moves the
# second to where the first was.
$dba->query('VACUUM FULL pg_trigger');
$dba->query(
	q{
	BEGIN;
	CREATE TABLE moved (name text UNIQUE);
	SELECT namecheck_watch('moved', 'name', 'moved');
	DROP TRIGGER namecheck_moved_name_truncate ON moved;
	SELECT namecheck_rebuild('moved');
	ALTER TABLE moved DISABLE TRIGGER namecheck_moved_name_row;
	INSERT INTO moved VALUES ('bob');
	ALTER TABLE moved ENABLE ALWAYS TRIGGER namecheck_moved_name_row;
	COMMIT;
	VACUUM FULL pg_trigger});
is($node->safe_psql('postgres', q{SELECT username_maybe_taken('bob', 'moved')}),
	't', 'rewriting pg_trigger does not bring an old fingerprint back');

$dba->quit;
done_testing();
