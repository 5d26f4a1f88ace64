#!/usr/bin/env bash
#
# "make test-rails": add the Rails files of docs/frameworks.md, as printed, to the
# application in app/, and take it through migrations, schema files and tests.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../../scripts/lib/common.sh"

gems=/usr/share/doc
nc_prepare "$gems/ruby-railties:ruby-railties" "$gems/ruby-activerecord:ruby-activerecord" \
	"$gems/ruby-pg:ruby-pg" rubocop:rubocop
nc_start main 'fsync = off'
psql -Xq -c 'CREATE ROLE site LOGIN CREATEDB'

cp -R "$NC_ROOT/test/rails/app" "$NC_WORK"
cd "$NC_WORK/app"
mkdir -p app/validators config/initializers
export RAILS_ENV=test LANG=C.UTF-8 PGUSER=site DATABASE=site VERBOSE=false
unset DATABASE_URL

# Each Ruby block of the page begins with a comment that is its path.
awk '/^```ruby$/ { getline; path = $2 } /^```$/ { path = "" } path { print >path }' \
	"$NC_ROOT/docs/frameworks.md"

# expect LABEL VALUE QUERY
expect() {
	local got

	got=$(psql -XAt -d "$DATABASE" -c "$3")
	[[ $got == "$2" ]] || nc_die "$1: expected \"$2\", got \"$got\""
	echo "ok - $1"
}

expect_watched() {
	expect "$1" 'available|reserved|too_short' "SELECT string_agg(reason, '|')
		FROM unnest('{nobody, root, al}'::text[]) name, username_check(name)"
}

# A warning from Rails or the server is a failure too.
run_rails() {
	bin/rails "$@" 2>"$NC_WORK/errors" || { cat "$NC_WORK/errors" >&2 && false; }
	[[ ! -s $NC_WORK/errors ]] || nc_die "rails $*: $(cat "$NC_WORK/errors")"
}

rubocop --config "$NC_ROOT/test/rails/rubocop.yml" --cache false --format quiet

run_rails db:create db:migrate
expect_watched 'after the migration'
run_rails db:rollback
expect 'after its rollback' 0 "SELECT count(*) FROM pg_extension WHERE extname = 'namecheck'"
run_rails db:migrate db:drop db:create db:schema:load
expect_watched 'in a database loaded from schema.rb'

nc_say 'As a role that cannot disable triggers'
run_rails test --seed 1

# The second run finds the workers' databases, and truncates their tables.
nc_say 'In parallel, twice'
PARALLEL_WORKERS=2 run_rails test --seed 2
PARALLEL_WORKERS=2 run_rails test --seed 3 test/watch_test.rb

nc_say 'As a superuser, with structure.sql'
export PGUSER=postgres SCHEMA_FORMAT=sql
run_rails db:schema:dump db:drop db:create db:schema:load
expect_watched 'in a database loaded from structure.sql'
run_rails test --seed 4

echo 'The Rails recipe works'
