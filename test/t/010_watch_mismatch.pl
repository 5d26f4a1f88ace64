# Tables and trigger arguments that the library does not know.  A mismatch is
# loud and never says "free".  It refuses a new name, unless enforcing is off.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node session);

# How many warnings the session's last query gave.
sub warnings_of
{
	my ($session) = @_;

	return scalar(() = $session->messages =~ /WARNING:/xg);
}

my $node = start_node('mismatch', conf => 'namecheck.auto_rebuild = off');
my ($dba, $app) = map { session($node) } 1 .. 2;

# Install afresh, and let the application's session cache all that it can.
sub install
{
	my ($version) = @_;

	$dba->query(
		qq{DROP SCHEMA IF EXISTS public, elsewhere CASCADE; CREATE SCHEMA public; CREATE SCHEMA elsewhere;
		   CREATE EXTENSION namecheck VERSION '$version';
		   CREATE TABLE users (name text UNIQUE); INSERT INTO users VALUES ('taken');
		   SELECT namecheck_watch('users', 'name'), namecheck_set_rules(), namecheck_reserve('{admin}');
		   SELECT namecheck_rebuild()});
	$app->query(q{INSERT INTO users VALUES ('early'); SELECT username_check('free'), username_maybe_taken('free')});
	return;
}

my @refused = (
	q{username_available('free')}, q{username_check('admin')}, q{username_suggest('taken')},
	q{username_normalize('Free')}, 'namecheck_rules()', 'namecheck_set_rules()', 'namecheck_drop_rules()',
	q{namecheck_reserve('{root}')}, q{namecheck_unreserve('{admin}')});

sub is_loud
{
	my ($version, $damage) = @_;
	my @calls = (@refused, $version eq '1.0' ? () : q{namecheck_set_option('owners', NULL)});

	install($version);
	$dba->query($damage);
	is_deeply(
		{
			maybe => [ $app->outcome(q{SELECT username_maybe_taken('free')}), warnings_of($app) > 0 ],
			array => $app->outcome(q{SELECT usernames_maybe_taken('{free,admin}')}),
			write => $app->outcome(q{INSERT INTO users VALUES ('meanwhile')}),
			unenforced =>
			  $app->outcome(q{BEGIN; SET LOCAL namecheck.enforce = off; INSERT INTO users VALUES ('meanwhile'); COMMIT}),
			no_new_name => $app->outcome(q{UPDATE users SET name = name; DELETE FROM users WHERE name = 'taken'}),
			map { $_ => $app->outcome("BEGIN; SELECT $_; ROLLBACK") } @calls
		},
		{ maybe => [ 't', 1 ], array => '{t,t}', write => 55000, unenforced => '', no_new_name => '', map { $_ => 55000 } @calls },
		"$version: $damage");
	return;
}

my %columns = (namecheck_rule => 'separators', namecheck_reservation => 'expires_at', namecheck_option => 'value',
	namecheck_word => 'word', namecheck_hold => 'pattern', namecheck_namespace => 'owners',
	namecheck_source => 'relation');

for my $table (sort keys %columns)
{
	my $column = $columns{$table};
	my $private = "namecheck_data.$table";

	is_loud('1.2', $_)
	  for "ALTER TABLE $private ALTER $column TYPE bytea USING ''",
	  "ALTER TABLE $private DROP $column CASCADE",
	  "ALTER TABLE $private DROP $column CASCADE, ADD $column text",
	  "ALTER TABLE $private SET SCHEMA elsewhere",
	  "ALTER EXTENSION namecheck DROP TABLE $private; DROP TABLE $private",
	  "ALTER TABLE $private RENAME TO aside; CREATE VIEW $private AS TABLE namecheck_data.aside",
	  "ALTER TABLE $private RENAME TO aside";

	$dba->query("ALTER TABLE namecheck_data.aside RENAME TO $table");
	is( $app->outcome(q{SELECT usernames_maybe_taken('{meanwhile,admin}'), (username_check('x')).reason})
		  . $app->messages,
		'{t,t}|too_short',
		"with $table back, so are the rules, and no name was lost");
	is($app->outcome(q{SELECT namecheck_rebuild(), username_maybe_taken('free')}), '2|f', 'and free names are free');
}
is_loud('1.1', 'ALTER TABLE namecheck_hold DROP pattern');
is_loud('1.0', 'ALTER TABLE namecheck_rule ALTER min_length TYPE bigint');
is_loud('1.0', 'ALTER TABLE namecheck_reservation RENAME TO aside');

# Give the table's triggers these arguments, as a later release might dump them.
sub set_arguments
{
	my ($arguments) = @_;

	install('1.2');
	$dba->query(
		qq{DO \$\$DECLARE t record; BEGIN
			   FOR t IN SELECT tgname, pg_get_triggerdef(oid) AS definition FROM pg_trigger
				   WHERE tgrelid = 'users'::regclass
			   LOOP
				   EXECUTE format('DROP TRIGGER %I ON users', t.tgname);
				   EXECUTE split_part(t.definition, 'namecheck_trigger(', 1) || \$a\$namecheck_trigger($arguments)\$a\$;
				   EXECUTE format('ALTER TABLE users ENABLE ALWAYS TRIGGER %I', t.tgname);
			   END LOOP;
		   END\$\$});
	return;
}

my @unknown = (
	(map { qq{'1', 'default', 'name', $_} }
		q{'shards=4'}, q{'nonsense'}, q{''}, q{'counting=sometimes'}, q{'fold=title'},
		q{'rate=0.001', 'later=on', 'capacity=100'}),
	(map { qq{'$_', 'default', 'name'} } '99', '0', '1.1', ''));

for my $arguments (@unknown)
{
	set_arguments($arguments);
	is( $app->query(q{SELECT state, username_maybe_taken('free') FROM namecheck_status WHERE namespace = 'default'}),
		'unavailable|t', "$arguments: there is no filter");
	is_deeply(
		[ map { $app->outcome("INSERT INTO users VALUES ('$_')") } qw(x admin) ],
		[ 55000, 55000 ],
		"$arguments: new names are refused");
	$app->query(
		q{BEGIN; SET LOCAL namecheck.enforce = off; INSERT INTO users VALUES ('one'), ('two'), ('three');
		  UPDATE users SET name = 'four' WHERE name = 'three'; COMMIT});
	is( $dba->outcome(
			q{SELECT namecheck_watch('users', 'name'), namecheck_rebuild() > 0,
						usernames_maybe_taken('{one,four,free}')}),
		'|t|{t,t,f}',
		"$arguments: namecheck_watch is the cure");
}

$_->quit for $dba, $app;
done_testing();
