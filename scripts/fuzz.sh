#!/usr/bin/env bash
#
# "make fuzz": run each target in test/fuzz under libFuzzer, ASan and UBSan for
# FUZZ_SECONDS.  The corpus, and any input that fails, stay in build/fuzz.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"
cd "$NC_ROOT"

nc_require clang:clang xxhash.h:libxxhash-dev
nc_require "$(clang -print-resource-dir)/include/sanitizer:libclang-rt-dev"

for source in test/fuzz/*.c; do
	program=build/fuzz/$(basename "$source" .c)
	mkdir -p "$program.corpus"
	clang -std=gnu11 -O1 -g -Isrc -fsanitize=fuzzer,address,undefined \
		-fno-sanitize-recover=all -o "$program" "$source" src/core/*.c test/unit/host.c -lm
	"$program" -seed="${FUZZ_SEED:-1}" -max_total_time="${FUZZ_SECONDS:-15}" \
		-artifact_prefix="$program." "$program.corpus" 2>"$program.log" || {
		tail -n 60 "$program.log"
		nc_die "$source failed; to repeat it, run $program on the file named above"
	}
	echo "$source: $(tail -n 1 "$program.log")"
done
