# A mirror that keeps the bits and judges names, by docs/mirror-protocol.md.  It
# knows no rules or conditions, and only names of 1 to 8 bytes in each form.
#
#	Namecheck::Copy->new(SESSION [, NAMESPACE])
#	$c->catch_up			true if the copy now has all that was committed before the call
#	$c->available(NAME...)	those that it calls available
#	$c->connect_by(SESSION)	go on through another session, as after a restart
#	$c->downloads			how many filters it has read
#	$c->hashes_added		how many hashes its polls have brought

package Namecheck::Copy;

use strict;
use warnings FATAL => 'all';

use parent 'Namecheck::Mirror';

use Carp qw(croak);
use List::Util qw(all any);

my $LOW_HALF = 0xffff_ffff;

# A number of 64 bits, from 16 hexadecimal digits.
sub _number
{
	my ($digits) = @_;

	return unpack 'Q>', pack 'H16', $digits;
}

# The second and third words of XXH3's default secret, and its multiplier.
my $SECRET = _number('1cad21f72c81017c') ^ _number('db979083e96dd4de');
my $HASH_MULTIPLIER = _number('9fb21c651e98df25');
my $ROUND_MULTIPLIER = _number('f1357aea2e62a9c5');

# The product modulo 2^64.
sub _times
{
	my ($x, $y) = @_;

	return ~0 & do { use integer; $x * $y };
}

# The case of _hash() for 1 to 3 bytes.
sub _hash_of_few
{
	my @bytes = @_;
	my $hash = 0x8727_5a9b ^ unpack 'V', pack 'C4', $bytes[-1], scalar @bytes, @bytes[ 0, @bytes >> 1 ];

	$hash = _times($hash, _number('c2b2ae3d27d4eb4f'));
	$hash = _times($hash ^ $hash >> 29, _number('165667b19e3779f9'));
	return $hash ^ $hash >> 32;
}

# XXH3 with seed 0, which Debian has no Perl module for.
sub _hash
{
	my ($text) = @_;
	my $length = length $text;

	croak "\"$text\" does not have 1 to 8 bytes" if $length < 1 || $length > 8;
	return _hash_of_few(unpack 'C*', $text) if $length < 4;

	my $hash = $SECRET ^ unpack 'Q<', substr($text, -4) . substr($text, 0, 4);

	$hash ^= ($hash << 49 | $hash >> 15) ^ ($hash << 24 | $hash >> 40);
	$hash = _times($hash, $HASH_MULTIPLIER);
	$hash = _times($hash ^ (($hash >> 35) + $length), $HASH_MULTIPLIER);
	return $hash ^ $hash >> 28;
}

# The bits of a hash in a filter, by docs/bloom.md.
sub _positions
{
	my ($filter, $hash) = @_;
	my ($shift, $blocks) = @{$filter}{qw(shift blocks)};
	my $block = (($hash >> 32) * $blocks + (($hash & $LOW_HALF) * $blocks >> 32)) >> 32;
	my ($seed, @positions);

	for my $probe (0 .. $filter->{probes} - 1)
	{
		$hash = _times($hash, $ROUND_MULTIPLIER) if $probe % 8 == 0;
		$seed = $probe % 8 == 0 ? $hash >> 32 : $seed * 0x93d7_65dd & $LOW_HALF;
		push @positions, ($block << $shift) + ($seed >> (32 - $shift));
	}
	return @positions;
}

# Describe, and read the filters that are not kept.  True if all are then whole.
sub _download
{
	my ($self) = @_;
	my @old = @{ $self->{filters} // [] };
	my %by_id = map { $_->{id} => $_ } @old;

	return 0 if $self->describe(grep { !defined $old[$_]{bits} } 0 .. $#old) !~ /^ready/x;
	croak 'the namespace has rules or conditions'
	  if any { defined } @{ $self->{description} }{qw(rules conditions)};

	my @filters = map { $_->{keep} ? $by_id{ $_->{id} } : $_ } @{ $self->{description}{filters} };

	$self->{filters} = \@filters;
	for my $number (grep { !defined $filters[$_]{bits} } 0 .. $#filters)
	{
		my $digits = $self->piece($number, 0, $filters[$number]{bytes});

		return 0 if $digits !~ /\A[[:xdigit:]]+\z/x;
		$filters[$number]{bits} = pack 'H*', $digits;
		$self->{downloads}++;
	}
	return 1;
}

# Poll, and add the hashes.  True if the copy was current.
sub _add_new_hashes
{
	my ($self) = @_;
	my ($status, @counts) = split ' ', $self->poll;

	return 0 if $status ne 'current:';
	for my $filter (@{ $self->{filters} })
	{
		for my $digits (splice @{ $self->{hashes} }, 0, shift @counts)
		{
			vec($filter->{bits}, $_, 1) = 1 for _positions($filter, _number($digits));
			$self->{hashes_added}++;
		}
	}
	return 1;
}

sub catch_up
{
	my ($self) = @_;

	return 1 if $self->{is_whole} && $self->_add_new_hashes;
	$self->{is_whole} = $self->_download;
	return $self->{is_whole} && $self->_add_new_hashes;
}

sub _spell
{
	my ($form, @codes) = @_;
	my $text = join '', @{ $form->{characters} }[@codes];

	return $form->{squeeze} ? $text =~ tr/\0-\177//sr : $text;
}

# Whether the characters between two edges of the name spell a word of the form.
sub _has_word
{
	my ($form, @codes) = @_;
	my @classes = map { substr $form->{classes}, $_, 1 } @codes;
	my @edges = (0, (grep { $classes[$_] eq '^' || $classes[$_] ne $classes[ $_ - 1 ] } 1 .. $#codes), scalar @codes);

	for my $start (@edges)
	{
		for my $span (map { _spell($form, @codes[ $start .. $_ - 1 ]) } grep { $_ > $start } @edges)
		{
			return 1 if any { $_ eq $span } @{ $form->{words} };
		}
	}
	return 0;
}

sub _passes
{
	my ($self, $form, $name) = @_;
	my @codes = unpack 'C*', $name;
	my $text = _spell($form, @codes);

	for my $use (@{ $form->{filters} })
	{
		my $filter = $self->{filters}[ $use->{filter} ];

		return 0
		  if all { vec $filter->{bits}, $_, 1 } _positions($filter, _hash($text) ^ _number($use->{xor}));
	}
	for my $pattern (@{ $form->{patterns} })
	{
		my $expression = quotemeta($pattern) =~ s/\\[*]/.*/grx;

		return 0 if $text =~ /\A$expression\z/x;
	}
	return !(@{ $form->{words} } && _has_word($form, @codes));
}

sub available
{
	my ($self, @names) = @_;

	for my $form (@{ $self->{description}{forms} })
	{
		@names = grep { $self->_passes($form, $_) } @names;
	}
	return @names;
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

	return $self->{downloads} // 0;
}

sub hashes_added
{
	my ($self) = @_;

	return $self->{hashes_added} // 0;
}

1;
