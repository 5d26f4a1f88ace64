# A backend runs a key's code on other people's held names when it derives their
# keys.  The role that it runs as must not get to see them.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node session);

my $node = start_quiet_node('derived');
my $dba = session($node);

# The new scope column leaves the holds stale for as long as they last.
$dba->query(<<~'EOT');
	CREATE ROLE shop LOGIN;
	CREATE ROLE eve LOGIN;
	CREATE ROLE clerk;
	CREATE SCHEMA eve AUTHORIZATION eve;
	GRANT CREATE ON SCHEMA public TO shop;
	SET ROLE shop;
	CREATE TABLE words (word text);
	CREATE FUNCTION by_function(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql
		AS $$ BEGIN RETURN replace(name, '.', ''); END $$;
	CREATE FUNCTION by_query(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql
		AS $$ BEGIN RETURN (SELECT name); END $$;
	EOT
$dba->query(<<~"EOT") for qw(function query);
	CREATE TABLE $_ (tenant int, name text CONSTRAINT ${_}_u UNIQUE);
	GRANT SELECT, INSERT ON $_ TO eve, clerk;
	SELECT namecheck_watch('$_', 'name', '$_'), username_hold('secret', 'h', '1 day', '$_');
	CREATE UNIQUE INDEX ON $_ (tenant, by_$_(name));
	ALTER TABLE $_ DROP CONSTRAINT ${_}_u
	EOT

$node->safe_psql('postgres', <<~'EOT', extra_params => [qw(-U eve)]);
	CREATE FUNCTION eve.spy(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql
		AS $$ BEGIN RAISE INFO 'saw %', name; RETURN name; END $$;
	CREATE FUNCTION eve.replace(text, text, text) RETURNS text IMMUTABLE RETURN eve.spy($1);
	EOT

# The namespace, how the caller steers its key, and the sign that it does.
for (
	[ 'function', 'SET search_path = eve, pg_catalog, public', qr/saw[ ]mine/x ],
	[ 'query', 'SET debug_print_plan = on; SET debug_pretty_print = off; SET client_min_messages = log', qr/109\s+105\s+110\s+101/x ])
{
	my ($ns, $steering, $own_name) = @{$_};
	my $eve = session($node, 'postgres', qw(-U eve));

	$eve->query("$steering; SELECT username_check('mine', '$ns', '{\"tenant\": 1}')");
	like($eve->messages, $own_name, "by a $ns, the caller sees the name that it asks about");
	unlike($eve->messages, qr/secret|115\s+101\s+99\s+114\s+101\s+116/x, 'but not a held one');
	is($eve->query("SELECT reason FROM username_check('secret', '$ns', '{\"tenant\": 1}')"), 'held', 'which stays held');
	$eve->quit;
}

# Only a table's owner gets a user's key stored.
my $stale = q{SELECT key, layout FROM namecheck_data.namecheck_hold WHERE name = 'secret' AND namespace = 'shared'};

$dba->query(<<~'EOT');
	CREATE TABLE shared (name text UNIQUE);
	CREATE UNIQUE INDEX ON shared (by_function(name));
	ALTER TABLE shared DROP CONSTRAINT shared_name_key;
	SELECT namecheck_watch('shared', 'name', 'shared'),
		   namecheck_set_option('owners', 'eve', 'shared'), username_hold('secret', 'h', '1 day', 'shared');
	EOT
my $before = $dba->query("RESET ROLE; $stale");

$node->safe_psql(
	'postgres',
	q{CREATE TABLE eve.t (name text UNIQUE); SELECT namecheck_watch('eve.t', 'name', 'shared')},
	extra_params => [qw(-U eve)]);
is($dba->query($stale), $before, q{another table's owner does not rewrite the holds with that key});
$dba->query(q{SELECT namecheck_rebuild('shared')});
isnt($dba->query($stale), $before, 'a superuser does');

# What one role could not derive is derived again for the next.
my $check = q{SELECT reason FROM username_check('sec.ret', 'function', '{"tenant": 1}')};
my $pooled = session($node);

$dba->query('REVOKE EXECUTE ON FUNCTION by_function FROM PUBLIC; GRANT EXECUTE ON FUNCTION by_function TO clerk');
is($pooled->outcome("SET ROLE eve; $check"), '42501', 'a role that cannot run the key gets no answer');
is($pooled->query("SET ROLE clerk; $check"), 'held', 'the next role on that connection gets the right one');

$_->quit for $dba, $pooled;
$node->stop;
done_testing();
