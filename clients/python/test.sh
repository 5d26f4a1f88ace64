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
export NC_RUN
"$tools/bin/python" -m pytest -q --basetemp "$NC_WORK/pytest" -k "${TESTS:-}"
