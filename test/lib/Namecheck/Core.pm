# The clients' core, as a policy or a mirror, by way of test/client/driver.c.
#
#	Namecheck::Core->new
#	$c->call(FUNCTION, NUMBER [, TEXT...])	the result and the reply
#	$c->policy(DOCUMENT)		nothing, or the error as a hash
#	$c->check(NAME [, scope => JSON, language => TAG, flags => BITS])
#								the verdict as a hash, or undef for the database
#	$c->normalize(NAME), $c->suggest(NAME, COUNT [, SCOPE])		likewise
#	$c->info
#
# All text is UTF-8 bytes.

package Namecheck::Core;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use IPC::Open2 qw(open2);
use JSON::PP;

my $JSON = JSON::PP->new;
my ($UNKNOWN, $IN_REPLY) = (0, 3);

sub new
{
	my ($class) = @_;
	my $self = bless {}, $class;

	$self->{process} = open2($self->{from}, $self->{to}, 'client_driver');
	return $self;
}

sub call
{
	my ($self, $function, $number, @texts) = @_;

	print { $self->{to} } join(' ', $function, $number, map { 'x' . unpack 'H*', $_ // '' } @texts), "\n";
	my ($result, $reply) = split ' ', readline($self->{from}) // croak "the core crashed in $function";

	return ($result, pack 'H*', $reply // '');
}

sub info
{
	my ($self) = @_;

	return $JSON->decode(($self->call('info', 0))[1]);
}

sub policy
{
	my ($self, $document) = @_;
	my ($result, $reply) = $self->call('policy', 0, $document);

	return $JSON->decode($reply) if $result < 0;
	$self->info;
	return;
}

# Returns the reply to a call that gives an NcAnswer, or undef.
sub _answer
{
	my ($self, $language, @call) = @_;
	my ($answer, $reply) = $self->call(@call);

	croak $reply if $answer < 0;
	$reply = ($self->call('verdict', $answer, $language))[1] if $answer != $UNKNOWN && $answer != $IN_REPLY;
	return $answer == $UNKNOWN ? undef : $reply;
}

sub check
{
	my ($self, $name, %given) = @_;
	my $reply = $self->_answer($given{language}, 'check', $given{flags} // 0, $name, @given{qw(scope language)});

	return $reply && $JSON->decode($reply);
}

sub normalize
{
	my ($self, $name) = @_;

	return $self->_answer('', 'normalize', 0, $name);
}

sub suggest
{
	my ($self, $name, $count, $scope) = @_;
	my $reply = $self->_answer('', 'suggest', $count, $name, $scope);

	return $reply && $JSON->decode($reply);
}

sub DESTROY
{
	my ($self) = @_;

	local $? = $?;
	close $self->{to} or return;
	waitpid $self->{process}, 0;
	return;
}

1;
