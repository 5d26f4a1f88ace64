# Follows a namespace by the mirror protocol, one call at a time.  It keeps the
# hashes that polls bring; Namecheck::Copy judges names.
#
#	Namecheck::Mirror->new(SESSION [, NAMESPACE])
#	$m->describe([UNFINISHED...])	"ready: " and "new" or "keep" for each filter,
#									or the state and the detail
#	$m->poll([SESSION])				"current: " and a count for each filter, or the status
#	$m->piece(FILTER, START, LENGTH)	the bytes in hexadecimal, or the status

package Namecheck::Mirror;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use JSON::PP qw(decode_json);

my @STATUS = ('current', 'out of date', 'other server');

sub new
{
	my ($class, $session, $namespace) = @_;

	return bless { session => $session, namespace => $namespace // 'default' }, $class;
}

# The cursor, as SQL.
sub cursor
{
	my ($self) = @_;

	return defined $self->{cursor} ? "'\\x$self->{cursor}'" : 'NULL';
}

sub describe
{
	my ($self, @unfinished) = @_;
	my $cursor = $self->cursor;
	my $numbers = join ',', @unfinished;
	my $reply = decode_json($self->{session}->query(
		"SELECT namecheck_mirror_describe(2, '$self->{namespace}', $cursor, '{$numbers}')"));

	return "$reply->{state}: $reply->{detail}" if $reply->{state} ne 'ready';
	@{$self}{qw(description cursor)} = ($reply, $reply->{cursor});
	return 'ready: ' . join ' ', map { $_->{keep} ? 'keep' : 'new' } @{ $reply->{filters} };
}

# Returns a reply's status and the rest of it.
sub _call
{
	my ($self, $session, $function, @arguments) = @_;
	my $list = join ', ', $self->cursor, @arguments, "'$self->{namespace}'";
	my ($protocol, $status, $rest) = unpack 'C C a*', pack 'H*',
	  $session->query("SELECT encode(namecheck_mirror_$function($list), 'hex')");

	croak "protocol $protocol" if $protocol != 2;
	return ($STATUS[$status], $rest);
}

# Splits the rest of a poll's reply into the cursor, and each filter's hashes.
sub read_poll
{
	my ($reply) = @_;
	my ($cursor, $rest) = unpack 'V/a a*', $reply;
	my @filters;

	while (length $rest)
	{
		my $count = unpack 'V', $rest;

		push @filters, [ map { sprintf '%016x', $_ } unpack "x12 (Q<)$count", $rest ];
		$rest = substr $rest, 12 + 8 * $count;
	}
	return (unpack('H*', $cursor), @filters);
}

sub poll
{
	my ($self, $session) = @_;
	my ($status, $rest) = $self->_call($session // $self->{session}, 'poll');

	return $status if $status ne 'current';
	($self->{cursor}, my @filters) = read_poll($rest);
	push @{ $self->{hashes} }, map { @$_ } @filters;
	return 'current: ' . join ' ', map { scalar @$_ } @filters;
}

sub piece
{
	my ($self, @arguments) = @_;
	my ($status, $rest) = $self->_call($self->{session}, 'read', @arguments);

	return $status eq 'current' ? unpack 'H*', $rest : $status;
}

1;
