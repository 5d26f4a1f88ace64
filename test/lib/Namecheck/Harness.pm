# A harness for prove that also reports what was skipped.  prove's own summary
# counts a skipped assertion as passed, and leaves a skipped file out.

package Namecheck::Harness;

use strict;
use warnings FATAL => 'all';

use parent 'TAP::Harness';

sub summary
{
	my ($self, $results, @rest) = @_;
	my $files = grep { $_->skip_all } $results->parsers;

	$self->SUPER::summary($results, @rest);
	printf "Skipped: %d assertions, %d files\n", scalar $results->skipped, $files;
	return;
}

1;
