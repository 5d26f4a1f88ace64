# Every relative link in the project's Markdown leads to a file, and to one of that
# file's headings if the link has an anchor.  scripts/test.sh copies only some folders
# for the tests, so a link to another folder needs an addition there.

use strict;
use warnings FATAL => 'all';

use File::Basename qw(dirname);
use PostgreSQL::Test::Utils;
use Test::More;

# Returns a page's text without its fenced blocks, which have no links or headings.
sub prose
{
	my ($page) = @_;

	return slurp_file($page) =~ s/^[ ]*```.*?^[ ]*```$//gmsrx;
}

# Returns the anchors that GitHub makes of a page's headings.
sub anchors
{
	my ($page) = @_;

	return map { lc =~ s/[^\w -]//grx =~ tr/ /-/r } prose($page) =~ /^[#]+[ ](.*)$/gmx;
}

sub resolves
{
	my ($page, $link) = @_;
	my ($path, $anchor) = split /[#]/x, $link;
	my $target = $path eq '' ? $page : dirname($page) . "/$path";

	return -e $target && (!defined $anchor || grep { $_ eq $anchor } anchors($target));
}

for my $page (glob 'README.md {docs,src}/*.md {clients,examples}/*/*.md')
{
	my @links = grep { !/^\w+:/x } prose($page) =~ /\]\(([^)\s]+)\)/gx;

	is(join(q{ }, grep { !resolves($page, $_) } @links), '', "$page has no broken link");
}

done_testing();
