# A watched table that is moved to another access method still takes writes.
# Where its names must obey a policy, the move is refused.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node session phrase);

my $node = start_node('methods', conf => 'namecheck.auto_rebuild = off');
my $admin = session($node);
my $application = session($node);
my $tables = 0;

# Label, the table %t, the rest of its watch, and the move to the method %m.
my $PLAIN = 'CREATE TABLE %t (name text UNIQUE)';
my @cases = (
	[ 'a table', $PLAIN, '', 'ALTER TABLE %t SET ACCESS METHOD %m' ],
	[ 'a counting filter', $PLAIN, ', counting => true', 'ALTER TABLE %t SET ACCESS METHOD %m' ],
	[
		'one action of several', $PLAIN, '',
		'ALTER TABLE %t ADD IF NOT EXISTS visits int, SET ACCESS METHOD %m, ALTER name SET NOT NULL'
	],
	[
		'a partition', "$PLAIN PARTITION BY LIST (name); CREATE TABLE %t_rest PARTITION OF %t DEFAULT", '',
		'ALTER TABLE %t_rest SET ACCESS METHOD %m'
	]);

# Returns the name of a new table, and of its namespace, and the move for it.
sub set_up
{
	my ($case, $reserved) = @_;
	my $table = 't' . ++$tables;
	my (undef, $create, $options, $move) = map { s/%t/$table/grx } @{$case};

	$reserved //= '{admin}';
	$admin->query(
		"$create; SELECT namecheck_watch('$table', 'name', '$table' $options);
		 SELECT namecheck_reserve('$reserved', '$table'), namecheck_rebuild('$table')");
	$application->query("INSERT INTO $table VALUES ('ann')");
	return ($table, sub { $admin->query($move =~ s/%m/$_[0]/rx); return $admin->messages });
}

sub is_watched
{
	my ($table, $label) = @_;

	return is(
		join(' ',
			map { $application->outcome($_) } "SELECT namecheck_rebuild('$table') > 0",
			"INSERT INTO $table VALUES ('admin')",
			"INSERT INTO $table VALUES ('cat'); SELECT usernames_maybe_taken('{ann, cat, nobody}', '$table')"),
		't 23514 {t,t,f}', $label);
}

$admin->query('CREATE ACCESS METHOD heap_too TYPE TABLE HANDLER heap_tableam_handler');
for my $case (@cases)
{
	my ($table, $move) = set_up($case);

	is($move->('heap_too'), '', "$case->[0]: heap under another name gives no warning");
	is( $admin->query(
			q{SELECT DISTINCT tgenabled FROM pg_trigger WHERE tgfoid = 'namecheck_trigger'::regproc AND tgtype & 1 = 1}),
		'A', "$case->[0]: the row trigger stays enabled");
	is($application->outcome("INSERT INTO $table VALUES ('admin')"), '23514', "$case->[0]: and enforces");
	is($application->outcome("INSERT INTO $table VALUES ('bob'); SELECT username_maybe_taken('bob', '$table')"),
		't', "$case->[0]: a new name is not free");

	$move->('heap');
	is_watched($table, "$case->[0]: back on heap, it needs no cure");
}

SKIP:
{
	skip q{Citus's columnar is not installed}, 1
	  if !$admin->query(q{SELECT count(*) FROM pg_available_extensions WHERE name = 'citus_columnar'});

	$admin->query('CREATE EXTENSION citus_columnar');
	for my $case (@cases)
	{
		my ($table, $move) = set_up($case);
		my $label = "$case->[0], columnar";

		like(
			eval { $move->('columnar') } // $@,
			phrase('ERROR:  55000', $table, 'namecheck_unwatch'),
			"$label: refused while there is a policy");

		($table, $move) = set_up($case, '{}');
		like($move->('columnar'), phrase('WARNING', $table, 'namecheck_'), "$label: a warning with the cure");
		is($application->outcome("INSERT INTO $table VALUES ('bob'); SELECT count(*) FROM $table"),
			2, "$label: an INSERT works");
		is( $application->outcome(
				"SELECT state, username_maybe_taken('bob', '$table') FROM namecheck_status WHERE namespace = '$table'"),
			'unavailable|t',
			"$label: the filter is not trusted");

		$move->('heap');
		$admin->query("SELECT namecheck_watch('$table', 'name', '$table'), namecheck_reserve('{admin}', '$table')");
		is_watched($table, "$label: back on heap, it can be watched again");
	}

	$admin->query('CREATE TABLE bystander (name text); ALTER TABLE bystander SET ACCESS METHOD columnar');
	is($admin->messages, '', 'a table that is not watched gives no warning');
}

$_->quit for $admin, $application;
$node->stop;
done_testing();
