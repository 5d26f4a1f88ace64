# A Namecheck::Session whose expect() has three other sessions do the checking:
# one idle, one in READ COMMITTED and one in REPEATABLE READ.
#
# They never read the table: its lock would bring them news that a real check
# has to fetch for itself.  Use a quiet node, so that a stale source stays so
# until the test has seen it.

package Namecheck::Observer;

use strict;
use warnings FATAL => 'all';

use parent 'Namecheck::Session';

# new(NODE, database => NAME, schema => THE EXTENSION'S, arguments => [PSQL'S])
sub new
{
	my ($class, $node, %options) = @_;
	my @connection = ($node, $options{database} // 'postgres', @{ $options{arguments} // [] });
	my $self = $class->SUPER::new(@connection);

	$self->{checkers}{$_} = Namecheck::Session->new(@connection)
	  for qw(idle read_committed repeatable_read);
	$_->{schema} = $options{schema} for $self, values %{ $self->{checkers} };
	return $self;
}

sub checkers
{
	my ($self) = @_;

	return %{ $self->{checkers} };
}

# Open the checking sessions' transactions.  A snapshot holds up VACUUM and the
# CONCURRENTLY commands, so snapshot => 0 leaves out REPEATABLE READ.
sub begin
{
	my ($self, %options) = @_;

	$self->{checkers}{read_committed}->query('BEGIN');
	$self->{checkers}{repeatable_read}->query('BEGIN ISOLATION LEVEL REPEATABLE READ')
	  if $options{snapshot} // 1;
	return;
}

# End those transactions.
sub commit
{
	my ($self) = @_;

	$self->{checkers}{$_}->query('COMMIT') for qw(read_committed repeatable_read);
	return;
}

sub quit
{
	my ($self) = @_;

	$self->SUPER::quit;
	$_->quit for values %{ $self->{checkers} };
	return;
}

1;
