# A session that can read namecheck's status, stage builds and judge answers.
# Namecheck::Psql has the methods that run SQL and wait for a condition.
#
# A NAMESPACE that is left out means "default" in a check, and elsewhere every
# source but the extension's own.

package Namecheck::Session;

use strict;
use warnings FATAL => 'all';

use parent 'Namecheck::Psql';

use Carp qw(croak);
use Test::More;

my $FREE_NAMES = 200;

# The name of one of the extension's objects, with its schema.
sub _qualified
{
	my ($self, $name) = @_;

	return ($self->{schema} // 'public') . ".$name";
}

# A FROM clause for the status.
sub _from_status
{
	my ($self, $namespace) = @_;

	return 'FROM '
	  . $self->_qualified('namecheck_status')
	  . (defined $namespace ? " WHERE namespace = '$namespace'" : q{ WHERE NOT namespace ^@ 'namecheck_'});
}

# status(COLUMNS [, NAMESPACE]): those columns of namecheck_status.
sub status
{
	my ($self, $columns, $namespace) = @_;

	return $self->query("SELECT $columns " . $self->_from_status($namespace));
}

# The status often says why a wait is in vain, if this database has one.
sub timeout_report
{
	my ($self) = @_;

	return eval { $self->query('TABLE ' . $self->_qualified('namecheck_status')) } // '';
}

# processes([KIND]): a query for the ids of "worker" or "helper" processes, or both.
sub processes
{
	my ($self, $kind) = @_;

	$kind //= '%';
	return "SELECT pid FROM pg_stat_activity WHERE backend_type LIKE 'namecheck $kind'";
}

# wait_for_no([KIND]): wait until those processes have left.
sub wait_for_no
{
	my ($self, $kind) = @_;

	return $self->wait_until('NOT EXISTS (' . $self->processes($kind) . ')');
}

# wait_until_ready([NAMESPACE]): wait for a filter, and for its builders to leave.
sub wait_until_ready
{
	my ($self, $namespace) = @_;

	$self->wait_until(
		q{bool_and(state = 'ready' AND progress IS NULL) } . $self->_from_status($namespace));
	return $self->wait_for_no;
}

# Ask once for a worker, on a node that starts none unasked.  Returns the
# status's detail.
sub ask_for_worker
{
	my ($self) = @_;
	my $from = $self->_from_status;

	return $self->query(
		"SET namecheck.auto_rebuild = on; SELECT detail $from; RESET namecheck.auto_rebuild");
}

# build_by_worker([NAMESPACE]): keep asking for a worker until there is a filter.
sub build_by_worker
{
	my ($self, $namespace) = @_;

	$self->query('SET namecheck.auto_rebuild = on');
	$self->wait_until_ready($namespace);
	$self->query('RESET namecheck.auto_rebuild');
	return;
}

# Where namecheck.debug_range_lock is 1, builds stop after their first range
# from hold_builds() until release_builds().
sub hold_builds
{
	my ($self) = @_;

	return $self->query('SELECT pg_advisory_lock(1)');
}

sub release_builds
{
	my ($self) = @_;

	return $self->query('SELECT pg_advisory_unlock(1)');
}

# Wait until some build has read its first range.
sub wait_for_progress
{
	my ($self) = @_;

	return $self->wait_until('bool_or(progress > 0) ' . $self->_from_status);
}

# cure([NAMESPACE]): the command that the status's detail says to run.
sub cure
{
	my ($self, $namespace) = @_;
	my $detail = $self->status('detail', $namespace);
	my ($command) = $detail =~ /.*Run:[ ](.+)/xs or croak "no command in: $detail";

	return $command;
}

# count_free(QUERY, NAMESPACE): how many of the query's names the filter rules out.
sub count_free
{
	my ($self, $query, $namespace) = @_;
	my $maybe_taken = $self->_qualified('username_maybe_taken');

	return $self->query(
		"SELECT count(*) FROM ($query) AS asked WHERE NOT $maybe_taken(username, '$namespace')");
}

# live_names([QUERY]): the names that it finds, as an array literal.  There must
# be some.
sub live_names
{
	my ($self, $query) = @_;

	$query //= 'SELECT name FROM users';
	return $self->query("SELECT quote_literal(array_agg(n)) FROM ($query) AS names (n)")
	  || croak "no names in: $query";
}

# answers(ARRAY, exact => 1, namespace => NAME)
#
# What the checks make of an array of live names, and of some free ones, as in
# "0 missed, filtering".  "exact" asks username_available() too.
sub answers
{
	my ($self, $names, %options) = @_;
	my ($one, $many, $exact) =
	  map { $self->_qualified($_) } qw(username_maybe_taken usernames_maybe_taken username_available);
	my $in = defined $options{namespace} ? ", '$options{namespace}'" : '';
	my $or_available = $options{exact} ? "OR $exact(name$in)" : '';
	my ($missed, $cleared) = split /[|]/x, $self->query(
		qq{WITH live AS MATERIALIZED (SELECT ${names}::text[] AS names)
		   SELECT (SELECT count(*)
				   FROM live, unnest(names, $many(names$in)) AS a (name, maybe)
				   WHERE NOT maybe OR NOT $one(name$in) $or_available),
				  (SELECT count(*) FROM generate_series(1, $FREE_NAMES) AS i
				   WHERE NOT $one('free' || i$in))});

	return "$missed missed, "
	  . (  $cleared == 0                ? 'all maybe'
		 : $cleared > 0.9 * $FREE_NAMES ? 'filtering'
		 :                                'filtering poorly');
}

# The sessions whose answers expect() judges, by name.
sub checkers
{
	my ($self) = @_;

	return (answers => $self);
}

# expect(LABEL, OPTION => VALUE...)
#
# One test: no live name is called free, and the status is as given.  A filter
# that always says "maybe" misses nothing, so a ready one must also rule out
# free names, and any other must rule out none.
#
#	state		"ready" unless given, and "none" if nothing is watched
#	detail		a pattern for the detail, which is empty unless given
#	namespace	the one to check and read the status of
#	names		a query for the live names; see live_names()
#	held		in its place, an SQL array of them, for when the table is locked
#	exact		0 to leave out username_available()
#	answers		what answers() should make of the free names
#	verify		1 if namecheck_verify() must find nothing missing either
sub expect
{
	my ($self, $label, %want) = @_;
	my $state = $want{state} // 'ready';
	my $detail = $want{detail} // qr/\A\z/x;
	my $answers = $want{answers} // ($state eq 'ready' ? 'filtering' : 'all maybe');
	my $names = $want{held} // $self->live_names($want{names});
	my %how = (exact => $want{exact} // $state ne 'none', namespace => $want{namespace});
	my %checkers = $self->checkers;
	my %got = map { $_ => $checkers{$_}->answers($names, %how) } sort keys %checkers;
	my %expected = (
		state => $state,
		detail => $detail,
		map { $_ => "0 missed, $answers" } keys %checkers);

	local $Test::Builder::Level = $Test::Builder::Level + 1;

	if ($want{verify})
	{
		$expected{verify} = 0;
		$got{verify} = $self->query(sprintf q{SELECT %s('%s')},
			$self->_qualified('namecheck_verify'), $want{namespace} // 'default');
	}
	@got{qw(state detail)} = split /[|]/x,
	  $self->status(q{coalesce(string_agg(DISTINCT state, ' '), 'none'), string_agg(detail, ' ')},
		$want{namespace}), 2;
	$got{detail} = $detail if $got{detail} =~ $detail;
	return is_deeply(\%got, \%expected, "$label: $state") || diag explain \%got;
}

# is_sound(TABLE, LABEL)
#
# expect() a ready and verified filter, with any detail, for a table that has a
# column "username" and a namespace named after itself.
sub is_sound
{
	my ($self, $table, $label) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return $self->expect(
		$label,
		namespace => $table,
		held => "ARRAY(SELECT username FROM $table)",
		detail => qr/\A/x,
		exact => 0,
		verify => 1);
}

# recover(LABEL, OPTION => VALUE...)
#
# Bring the source back as its status says, and expect() it to be ready.  An
# unavailable one needs its cure first; then one request for a worker must do.
sub recover
{
	my ($self, $label, %want) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$self->query($self->cure) if $self->status('state') eq 'unavailable';
	$self->ask_for_worker;
	$self->wait_until_ready;
	return $self->expect("$label, recovered", %want);
}

# shared_memory_is_empty(LABEL)
#
# One test, on a node with namecheck.memory = 1MB and no source left: a filter
# fits that takes every page.
sub shared_memory_is_empty
{
	my ($self, $label) = @_;
	my ($watch, $rebuild) = map { $self->_qualified("namecheck_$_") } qw(watch rebuild);

	$self->query(
		qq{CREATE TABLE ballast (name text UNIQUE);
		   SELECT $watch('ballast', 'name', capacity => 844000); SELECT $rebuild()});
	is($self->status('state, detail, bytes > 1024 * 1024 - 4096'), 'ready||t', $label);
	return $self->query('DROP TABLE ballast');
}

1;
