# shellcheck shell=bash
#
# Building the extension, and installing it in a private copy of PostgreSQL.
# See common.sh.

NC_SANITIZE_FLAGS='-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer'

nc_is_conda() {
	[[ -d ${PG_CONFIG%/bin/*}/conda-meta ]]
}

# Run the Makefile in NC_BUILD.
nc_make() {
	make -s -C "$NC_BUILD" -f ../../Makefile srcdir=../.. VPATH= \
		"${nc_make_flags[@]}" "$@" >&2
}

nc_build() {
	NC_COPT=${COPT:-}
	[[ -z ${SANITIZE:-} ]] || NC_COPT+=" -DUSE_ASSERT_CHECKING $NC_SANITIZE_FLAGS"
	NC_BUILD=$NC_ROOT/build/pg$NC_MAJOR-$({ "$PG_CONFIG" && echo "$NC_COPT"; } | cksum | cut -d' ' -f1)
	nc_make_flags=(PG_CONFIG="$PG_CONFIG" with_llvm=no COPT="$NC_COPT")

	(cd "$NC_ROOT" && find src -type d) | while read -r folder; do
		mkdir -p "$NC_BUILD/$folder"
	done

	# conda's PGXS describes conda's own compiler and C library.
	if nc_is_conda; then
		touch "$NC_BUILD/xlocale.h"
		nc_make_flags+=(CC=gcc CFLAGS="$("$PG_CONFIG" --cflags |
			sed 's/-Wmissing-variable-declarations//') -g $NC_COPT")
	fi

	nc_say "Building namecheck for $("$PG_CONFIG" --version)"
	# Tasks that run side by side share the objects, so they take turns.
	{ flock 9 && nc_make -j2 all; } 9<"$NC_BUILD" || nc_die "the build failed"
}

# Copy the installation under NC_WORK, and put the copy first on PATH.
nc_copy_postgres() {
	local copy=$NC_WORK/pg option folder

	if nc_is_conda; then
		# Its paths are patched into its programs, so only conda can move it.
		micromamba create -q -y -p "$copy" --clone "${PG_CONFIG%/bin/*}" >&2
		NC_BINDIR=$copy/bin

		# A clone has only conda's packages, and no extension that was built for it.
		for option in --sharedir --pkglibdir; do
			tar -C "$("$PG_CONFIG" "$option")" --exclude='namecheck*' -cf - . |
				tar -C "$("$NC_BINDIR/pg_config" "$option")" --skip-old-files -xf -
		done
	else
		for option in --bindir --sharedir --pkglibdir; do
			folder=$("$PG_CONFIG" "$option")
			mkdir -p "$copy$folder"
			tar -C "$folder" --exclude=bitcode --exclude='namecheck*' -cf - . |
				tar -C "$copy$folder" -xf -
		done
		NC_BINDIR=$copy$("$PG_CONFIG" --bindir)
	fi

	NC_SHAREDIR=$("$NC_BINDIR/pg_config" --sharedir)
	NC_PKGLIBDIR=$("$NC_BINDIR/pg_config" --pkglibdir)
	[[ $NC_SHAREDIR == "$copy"/* && $NC_PKGLIBDIR == "$copy"/* ]] ||
		nc_die "the installation of $PG_CONFIG cannot be relocated; use \"make install installcheck\""
	export PATH=$NC_BINDIR:$PATH:/usr/sbin
	[[ -z ${SANITIZE:-} ]] || nc_preload_sanitizer
}

nc_install() {
	nc_make install datadir="$NC_SHAREDIR" pkglibdir="$NC_PKGLIBDIR"
}

# ASan must be loaded first, into the server and nothing else.  The server takes
# the wrapper for itself, so that a restart goes through it too.  Reports go to
# files, so that one from a process that no test watches is noticed too.
nc_preload_sanitizer() {
	((NC_MAJOR > 15)) || nc_die "SANITIZE needs PostgreSQL 16 or later"
	mv "$NC_BINDIR/postgres" "$NC_BINDIR/postgres.real"
	cat >"$NC_BINDIR/postgres" <<-EOT
		#!/bin/bash
		export ASAN_OPTIONS=detect_leaks=0:abort_on_error=1:log_path='$NC_RUN/sanitizer'
		export UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1:log_path='$NC_RUN/sanitizer'
		LD_PRELOAD='$(gcc -print-file-name=libasan.so)' exec -a "\$0" '$NC_BINDIR/postgres.real' "\$@"
	EOT
	chmod +x "$NC_BINDIR/postgres"
}
