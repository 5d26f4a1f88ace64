#!/usr/bin/env bash
#
# make test-python [TESTS='fork and not gunicorn']
#
# Lint and type-check the Python client, then test it as installed.  TESTS is an
# expression for pytest's -k.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../../scripts/lib/common.sh"
# shellcheck source=clients/python/environment.sh
source "$NC_ROOT/clients/python/environment.sh"

install_tools
cd "$client"
"$tools/bin/ruff" check --no-cache
"$tools/bin/ruff" format --no-cache --check --quiet
"$tools/bin/mypy" --cache-dir "$NC_ROOT/build/mypy"

nc_prepare pgbouncer:pgbouncer
install_client

# conda-forge has no psycopg for this Python, so it borrows the other's pure-Python one.
free_threaded=$NC_ROOT/build/conda/free-threaded
install_conda "$free_threaded" python-freethreading=3.14 pip setuptools
install_sdist "$free_threaded/bin/python" "$NC_WORK/free-threaded"
ln -s "$tools"/lib/python3.13/site-packages/psycopg "$NC_WORK/free-threaded"

export NC_RUN FREE_THREADED_PYTHON=$free_threaded/bin/python FREE_THREADED_PATH=$NC_WORK/free-threaded
"$tools/bin/python" -m pytest -q --basetemp "$NC_WORK/pytest" -k "${TESTS:-}"
