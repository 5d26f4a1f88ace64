# A mirror that judges names: the clients' core, following a server.
#
#	Namecheck::Copy->new(SESSION [, NAMESPACE [, BYTES FOR TAKEN NAMES]])
#	$c->step				makes one request, and returns the progress
#	$c->catch_up			true if the copy now has all that was committed before the call
#	$c->available(NAME...)	those that it calls available
#	$c->ask([NAME, SCOPE]...)	checks them in the database, and returns a function that
#							remembers the taken ones and counts them
#	$c->connect_by(SESSION)	go on through another session, as after a restart
#	$c->downloads			how many filters it has read
#	$c->hashes_added		how many hashes its polls have brought

package Namecheck::Copy;

use strict;
use warnings FATAL => 'all';

use parent 'Namecheck::Core';

use Carp qw(croak);
use JSON::PP qw(decode_json);

use Namecheck::Mirror;

my @PROGRESS = ('current', 'loading', 'must download', 'other server', 'waiting', 'unsupported');

sub new
{
	my ($class, $session, $namespace, $taken_bytes) = @_;
	my $self = $class->SUPER::new;

	@{$self}{qw(session namespace downloads hashes_added)} = ($session, $namespace // 'default', 0, 0);
	$self->call('mirror', $taken_bytes // 1 << 20);
	return $self;
}

# Sends the core's next request, and returns the result.
sub fetch
{
	my ($self) = @_;
	my ($request, $json) = $self->call('request', 0);
	my ($cursor, @rest) = @{ decode_json($json) };
	my $namespace = "'$self->{namespace}'";
	my $call = join ', ', defined $cursor ? "'\\x$cursor'" : 'NULL', map { "'$_'" } @rest;
	my $function = (
		"convert_to(namecheck_mirror_describe(2, $namespace, $call)::text, 'UTF8')",
		"namecheck_mirror_read($call, $namespace)",
		"namecheck_mirror_poll($call, $namespace)")[$request];
	my $result = pack 'H*', $self->{session}->query("SELECT encode($function, 'hex')");

	$self->{described} = $request == 0;
	$self->{downloads}++ if $request == 1 && $rest[1] == 0 && length $result > 2;
	if ($request == 2 && length $result > 2)
	{
		my (undef, @filters) = Namecheck::Mirror::read_poll(substr $result, 2);

		$self->{hashes_added} += @$_ for @filters;
	}
	return $result;
}

sub step
{
	my ($self) = @_;
	my ($progress, $error) = $self->call('feed', 0, $self->fetch);

	croak $error if $progress < 0;
	$self->info if $self->{described};
	return $PROGRESS[$progress];
}

sub catch_up
{
	my ($self) = @_;
	my $progress;

	do { $progress = $self->step } while $progress =~ /load|other/x;
	return $progress eq 'current';
}

sub available
{
	my ($self, @names) = @_;

	return grep { ($self->call('check', 0, $_))[0] == 1 } @names;
}

# An array of texts, as SQL.
sub texts
{
	my @texts = @_;

	# JSON::PP leaves bytes in a form that would be sent encoded twice.
	utf8::downgrade($_) for grep { defined } @texts;
	return 'ARRAY[' . join(', ', map { defined ? q{'} . s/'/''/grx . q{'} : 'NULL' } @texts) . ']::text[]';
}

sub ask
{
	my ($self, @questions) = @_;
	my ($ticket) = $self->call('ticket', 0);
	my $names = texts(map { $_->[0] } @questions);
	my $scopes = texts(map { $_->[1] } @questions);
	my @tokens = split ' ', $self->{session}->query(
		"SELECT string_agg(encode(remember, 'hex'), ' ')
		 FROM username_explain_many($names, '$self->{namespace}', $scopes, for_mirror => true)");

	return sub { scalar grep { ($self->call('remember', $ticket, pack 'H*', $_))[0] } @tokens };
}

sub connect_by
{
	my ($self, $session) = @_;

	$self->{session} = $session;
	return;
}

sub downloads
{
	my ($self) = @_;

	return $self->{downloads};
}

sub hashes_added
{
	my ($self) = @_;

	return $self->{hashes_added};
}

1;
