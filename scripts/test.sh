#!/usr/bin/env bash
#
# "make test": run the suites in SUITES on throwaway servers.  TESTS keeps only
# the tests whose names contain one of its words.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

read -ra suites <<<"${SUITES:-unit regress isolation tap}"
read -ra wanted <<<"${TESTS:-}"
tree=$NC_RUN/tree
passed=0
failed=0
skipped=0

# The TAP files that take longest.  They start first, so that both of prove's jobs
# end together.
slow=(worker_shares stress shmem cache build_steps replication_standby dump_owners)

# Set "picked" to the wanted ones among the given files, and announce the suite
# if there are any.
pick() {
	local file word

	picked=()
	for file in "$@"; do
		[[ -e $file && $file != */namecheck--* ]] || continue
		for word in "${wanted[@]:-}"; do
			if [[ $file == *"$word"* ]]; then
				picked+=("$file")
				break
			fi
		done
	done
	((${#picked[@]} > 0)) && printf '\n== %s\n' "$suite"
}

# tally COUNTER COMMAND...: run a suite and add up its results.  COUNTER turns
# its output into "passed failed skipped"; a suite that dies has failed at least
# once.
tally() {
	local counter=$1 status=0 good bad omitted
	shift

	"$@" 2>&1 | tee "$NC_WORK/output" || status=$?
	read -r good bad omitted < <("$counter" <"$NC_WORK/output")
	((status == 0 || bad > 0)) || bad=1
	passed=$((passed + good))
	failed=$((failed + bad))
	skipped=$((skipped + omitted))
	((bad == 0))
}

# Namecheck::Harness prints the "Skipped" line.  A skipped file counts once.
count_prove() {
	awk -F'Failed: |Tests=|^Skipped: | assertions, ' '
		/\(Wstat: .* Failed: / { wrong += $2; bad += ($2 + 0 > 0 ? $2 : 1) }
		/^Files=/ { all = $2 }
		/^Skipped: / { assertions = $2; files = $3 }
		END { print all - wrong - assertions, bad + 0, assertions + files }'
}

# The second form of each pattern is PostgreSQL 15's.
count_pg_regress() {
	awk '/^ok |\.\.\. ok / { good++ } /^not ok |\.\.\. FAILED/ { bad++ }
		END { print good + 0, bad + 0, 0 }'
}

show_tail() {
	printf '\n--- the end of %s\n' "${1##*/}"
	tail -n 25 "$1"
}

suite_unit() {
	local source product objects=() programs=() flags

	pick test/unit/*_test.c || return 0
	read -ra flags <<<"-std=gnu11 -O2 -g -Wall -Wextra -Isrc $NC_COPT"
	mkdir -p "$NC_BUILD/unit"
	# The core is compiled again, to show that it needs no header of the server's.
	for source in src/core/*.c test/unit/host.c "${picked[@]}"; do
		product=$NC_BUILD/unit/$(basename "$source" .c)
		if [[ ! -e $product.o || -n $(find src/core test/unit -newer "$product.o") ]]; then
			gcc "${flags[@]}" -c -o "$product.o" "$source" || nc_die "could not build $source"
		fi
		if [[ $source == *_test.c ]]; then
			gcc "${flags[@]}" -o "$product" "$product.o" "${objects[@]}" -lm || nc_die "could not link $source"
			programs+=("${product#"$NC_ROOT"/}")
		else
			objects+=("$product.o")
		fi
	done
	PERL5LIB=test/lib tally count_prove prove -j2 --harness Namecheck::Harness --exec '' "${programs[@]}" || true
}

# run_pg_regress SUITE DRIVER INPUT_FOLDER, for the picked files.
run_pg_regress() {
	local suite=$1 driver=$2 inputs=$3 name names=() out=$tree/$1

	for name in "${picked[@]##*/}"; do
		names+=("${name%.*}")
		# pg_regress gives up at a missing file; an empty one yields a diff.
		nc_as_server touch "$tree/expected/${name%.*}.out"
	done
	nc_as_server mkdir "$out"
	nc_as_server ln -s ../expected "$out/expected"

	nc_start "$suite" 'fsync = off' 'max_prepared_transactions = 10'
	cd "$tree"
	tally count_pg_regress nc_as_server "$pgxs_tests/$driver" \
		--bindir="$NC_BINDIR" --inputdir="$inputs" --outputdir="$out" \
		--dbname=contrib_regression --load-extension=namecheck "${names[@]}" || {
		head -n 300 "$out/regression.diffs" || true
		show_tail "$NC_RUN/$suite.log"
		echo "To accept an output: cp ${results#"$NC_ROOT"/}/NAME.out expected/"
	}
	cd "$NC_ROOT"
	nc_stop "$suite" || failed=$((failed + 1))
	find "$out" "$NC_RUN/$suite.log" -type f -exec cp {} "$results" \;
}

suite_regress() {
	pick sql/*.sql || return 0
	run_pg_regress regress regress/pg_regress .
}

suite_isolation() {
	pick test/specs/*.spec || return 0
	run_pg_regress isolation isolation/pg_isolation_regress test
}

# prove's summary leaves out a test that bailed out.
failed_tap_tests() {
	{
		sed -n 's|^test/t/\(.*\)\.pl *(Wstat.*|\1|p' "$NC_WORK/output"
		grep -rl 'Bail out!' "$tree/tmp_check/log" | sed 's/.*regress_log_//' || true
	} | sort -u
}

slow_first() {
	local word

	for word in "${slow[@]}" ''; do
		printf '%s\n' "$@" | grep -F -- "$word" || true
	done | awk '!seen[$0]++'
}

# Build the program through which the TAP tests call the clients' core.
build_client_driver() {
	local source product objects=() flags

	read -ra flags <<<"-std=gnu11 -O1 -g -Wall -Isrc $NC_COPT"
	mkdir -p "$NC_BUILD/client"
	for source in src/core/*.c src/core/client/*.c test/client/driver.c; do
		product=$NC_BUILD/client/${source//\//_}.o
		if [[ ! -e $product || -n $(find "$source" src/core/{,*/}*.h -newer "$product") ]]; then
			gcc "${flags[@]}" -c -o "$product" "$source" || nc_die "could not build $source"
		fi
		objects+=("$product")
	done
	gcc "${flags[@]}" -o "$NC_BUILD/client/driver" "${objects[@]}" -lm || nc_die "could not link the driver"
}

suite_tap() {
	local modules=$pgxs_tests/perl name log

	pick test/t/*.pl || return 0
	mapfile -t picked < <(slow_first "${picked[@]}")
	# conda ships no TAP modules; Debian's drive its servers too.
	[[ -d $modules ]] || modules=$(/usr/bin/pg_config --pkglibdir)/pgxs/src/test/perl
	[[ -d $modules ]] || nc_die "this PostgreSQL was built without --enable-tap-tests"

	build_client_driver
	cd "$tree"
	nc_as_server mkdir bin
	nc_as_server ln -s ../test/lib/initdb.sh bin/initdb
	cp "$NC_BUILD/client/driver" bin/client_driver
	tally count_prove nc_as_server env LANG=C.UTF-8 TMPDIR="$NC_RUN" \
		PATH="$tree/bin:$PATH" REAL_INITDB="$NC_BINDIR/initdb" \
		TESTDIR="$tree" TESTDATADIR="$tree/tmp_check" TESTLOGDIR="$tree/tmp_check/log" \
		PG_REGRESS="$pgxs_tests/regress/pg_regress" PERL5LIB="$tree/test/lib:$modules" \
		prove -j2 --harness Namecheck::Harness --timer "${picked[@]}" ||
		failed_tap_tests | while read -r name; do
			for log in tmp_check/log/*"$name"*; do
				show_tail "$log"
			done
		done
	cd "$NC_ROOT"
	cp -R "$tree/tmp_check/log/." "$results" || true
}

# UBSan, loaded after ASan, ignores log_path and writes to the server's log.
check_sanitizer_reports() {
	local report

	find "$NC_RUN" -maxdepth 1 -name 'sanitizer.*' -exec cp {} "$results" \;
	while read -r report; do
		printf '\n--- %s\n' "$report"
		grep -E -m1 -A30 'Sanitizer|runtime error:|TRAP:' "$report"
		failed=$((failed + 1))
	done < <(grep -rlE 'ERROR: AddressSanitizer|: runtime error: |^TRAP: ' "$results")
}

for suite in "${suites[@]}"; do
	declare -F "suite_$suite" >/dev/null ||
		nc_die "there is no suite \"$suite\"; choose from unit, regress, isolation and tap"
done

cd "$NC_ROOT"
nc_prepare prove:perl IPC::Run:libipc-run-perl
pgxs_tests=$NC_PKGLIBDIR/pgxs/src/test
results=$NC_BUILD/results
rm -rf "$results"
mkdir "$results"
ln -sfn "${NC_BUILD##*/}/results" build/results

# The servers' user may be unable to read the checkout.
mkdir -p "$tree/expected"
for item in README.md namecheck.control bench clients docs examples expected scripts sql src test; do
	[[ ! -e $item ]] || cp -R "$item" "$tree"
done
nc_give_to_server "$tree"

for suite in "${suites[@]}"; do
	"suite_$suite"
done
check_sanitizer_reports

echo
((passed + failed + skipped > 0)) || nc_die "no test matches SUITES='${suites[*]}' TESTS='${TESTS:-}'"
((failed == 0)) || echo "Outputs, diffs and logs are in ${results#"$NC_ROOT"/} (also build/results)"
echo "$passed passed, $failed failed, $skipped skipped"
((failed == 0))
