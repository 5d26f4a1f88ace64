# A psql that stays connected.  PostgreSQL's own BackgroundPsql differs between
# releases, and cannot collect the result of a query started earlier.
#
#	$s->query(SQL)		its output; dies if it fails
#	$s->error(SQL)		its error, "ERROR:  <SQLSTATE>: ..."; dies if it succeeds
#	$s->start(SQL)		send it and return at once; then one of
#	$s->finish			as query
#	$s->finish_error	as error
#	$s->messages		all that the last query wrote to stderr
#	$s->wait_until(CONDITION)		poll "SELECT CONDITION" until it is true
#	$s->wait_until_blocked(OTHER)	until that session waits for a lock
#	$s->pid				the backend's process id
#	$s->quit

package Namecheck::Session;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Time::HiRes qw(time usleep);

my $END_MARK = '-- end of query --';
my $FAILURE = qr/\b(?:ERROR|FATAL|PANIC):[ ][ ]|\berror:[ ]/x;

sub new
{
	my ($class, $node, $database, @arguments) = @_;
	my $self = bless { in => '', out => '', err => '' }, $class;

	$self->{timer} = IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default);
	$self->{run} = IPC::Run::start(
		[
			'psql', '-XAtq', '-v', 'VERBOSITY=verbose',
			'-d', $node->connstr($database), @arguments
		],
		\$self->{in}, \$self->{out}, \$self->{err}, $self->{timer});
	$self->{pid} = $self->query('SELECT pg_backend_pid()');
	return $self;
}

sub start
{
	my ($self, $sql) = @_;

	@{$self}{qw(sql out err)} = ($sql, '', '');
	$self->{timer}->start;
	$self->{in} .= "$sql\n;\n\\echo $END_MARK\n\\warn $END_MARK\n";
	$self->{run}->pump_nb while length $self->{in};
	return;
}

# Wait for the end of the query, or of psql if the connection is lost.
sub _collect
{
	my ($self) = @_;
	my $end = qr/\n?\Q$END_MARK\E\n/x;

	$self->{timer}->start;
	$self->{run}->pump
	  while ($self->{out} !~ $end || $self->{err} !~ $end)
	  && $self->{run}->pumpable;
	s/$end//x for @{$self}{qw(out err)};
	return;
}

sub finish
{
	my ($self) = @_;

	$self->_collect;
	croak "query failed: $self->{sql}\n$self->{err}" if $self->{err} =~ $FAILURE;
	return $self->{out};
}

sub finish_error
{
	my ($self) = @_;

	$self->_collect;
	croak "query did not fail: $self->{sql}" if $self->{err} !~ $FAILURE;
	return $self->{err};
}

sub query
{
	my ($self, $sql) = @_;

	$self->start($sql);
	return $self->finish;
}

sub error
{
	my ($self, $sql) = @_;

	$self->start($sql);
	return $self->finish_error;
}

sub wait_until
{
	my ($self, $condition) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	while ($self->query("SELECT $condition") ne 't')
	{
		croak "timed out waiting for $condition" if time > $deadline;
		usleep 10_000;
	}
	return;
}

sub wait_until_blocked
{
	my ($self, $other) = @_;

	return $self->wait_until('cardinality(pg_blocking_pids(' . $other->pid . ')) > 0');
}

sub messages
{
	my ($self) = @_;

	return $self->{err};
}

sub pid
{
	my ($self) = @_;

	return $self->{pid};
}

sub quit
{
	my ($self) = @_;

	$self->{timer}->start;
	$self->{in} .= "\\q\n" if $self->{run}->pumpable;
	$self->{run}->finish;
	return;
}

1;
