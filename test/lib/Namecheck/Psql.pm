# A psql that stays connected.  PostgreSQL's own BackgroundPsql differs between
# releases, and cannot collect the result of a query started earlier.
#
#	$s->query(SQL)					its output; dies if it fails
#	$s->error(SQL)					its error, "ERROR:  <SQLSTATE>: ..."; dies if it succeeds
#	$s->outcome(SQL)				its output, or the SQLSTATE that it fails with
#	$s->start(SQL)					send it and return at once; then one of
#	$s->finish						as query
#	$s->finish_error				as error
#	$s->finish_outcome				as outcome
#	$s->messages					all that the last query wrote to stderr
#	$s->wait_until(CONDITION)		poll "SELECT CONDITION" until it is true
#	$s->wait_until_blocked(OTHER)	until that session waits for a lock; dies if its query ends
#	$s->wait_for_replay(OTHER...)	until those sessions' standbys have caught up
#	$s->memory_growth(SQL)			the bytes that it adds to the backend
#	$s->pid							the backend's process id
#	$s->quit
#
# Tests get these methods as part of a Namecheck::Session.

package Namecheck::Psql;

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

sub finish_outcome
{
	my ($self) = @_;

	$self->_collect;
	return $self->{out} if $self->{err} !~ $FAILURE;
	return ($self->{err} =~ /ERROR:\s+(\w{5})/x)[0] // $self->{err};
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

sub outcome
{
	my ($self, $sql) = @_;

	$self->start($sql);
	return $self->finish_outcome;
}

sub wait_until
{
	my ($self, $condition) = @_;

	return $self->_poll($condition, sub { });
}

# ON_MISS is called each time that the condition is false, and may die.
sub _poll
{
	my ($self, $condition, $on_miss) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	while ($self->query("SELECT $condition") ne 't')
	{
		$on_miss->();
		croak "timed out waiting for $condition\n" . $self->timeout_report if time > $deadline;
		usleep 10_000;
	}
	return;
}

# What a subclass has to add when a wait times out.
sub timeout_report
{
	return '';
}

sub wait_until_blocked
{
	my ($self, $other) = @_;

	return $self->_poll(
		'cardinality(pg_blocking_pids(' . $other->pid . ')) > 0',
		sub {
			$other->{run}->pump_nb;
			croak "query ended without waiting for a lock: $other->{sql}\n$other->{err}"
			  if index($other->{err}, $END_MARK) >= 0;
		});
}

# The commit flushes all WAL so far, that of open transactions included.
sub wait_for_replay
{
	my ($self, @readers) = @_;
	my $lsn = $self->query(q{SELECT pg_logical_emit_message(true, 'flush', '')});

	$_->wait_until("pg_last_wal_replay_lsn() >= '$lsn'") for @readers;
	return;
}

# Measured before the end of the transaction, which is then rolled back.
sub memory_growth
{
	my ($self, $sql) = @_;
	my $used = 'SELECT sum(total_bytes) FROM pg_backend_memory_contexts';
	my $before = $self->query("BEGIN; $used");

	$self->query($sql);
	return $self->query("$used; ROLLBACK") - $before;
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
