# "make help" lists the targets.

PG_CONFIG ?= pg_config

# These are scripts, which install what they lack and so cannot count on PGXS.
TASKS = help demo test example test-example test-node test-orms test-python test-rails \
	test-wasm bench bench-node bench-python fuzz lint format dist deb

ifneq ($(filter-out $(TASKS),$(or $(MAKECMDGOALS),all)),)

PGXS := $(shell $(PG_CONFIG) --pgxs 2>/dev/null)
ifeq ($(wildcard $(PGXS)),)
$(error "$(PG_CONFIG)" leads to no PostgreSQL server development files. Install them (postgresql-server-dev-NN), set PG_CONFIG, or run "make demo")
endif

# The scripts build elsewhere by setting srcdir.  VPATH would also find the
# objects of a plain "make", which may be for another server version.
srcdir = .
vpath %.c $(srcdir)
vpath %.control $(srcdir)
sources = $(patsubst $(srcdir)/%,%,$(wildcard $(addprefix $(srcdir)/,$(1))))

EXTENSION = namecheck
MODULE_big = namecheck
DATA := $(call sources,sql/namecheck--*.sql)
OBJS := $(patsubst %.c,%.o,$(call sources,src/*.c src/*/*.c))
PG_CPPFLAGS = -I$(srcdir)/src
SHLIB_LINK = -lm
EXTRA_CLEAN = build namecheck-*.zip postgresql-*-namecheck_*.deb

REGRESS := $(sort $(basename $(notdir $(filter-out $(DATA),$(call sources,sql/*.sql)))))
REGRESS_OPTS = --load-extension=namecheck --encoding=UTF8
ISOLATION := $(sort $(basename $(notdir $(call sources,test/specs/*.spec))))
ISOLATION_OPTS = $(REGRESS_OPTS) --inputdir=test --outputdir=.

# Tests named live_* need the library preloaded, which alone gives it memory.
ifneq ($(filter installcheck,$(MAKECMDGOALS)),)
preloaded := $(shell '$(shell $(PG_CONFIG) --bindir)/psql' -XAt -d postgres -c 'SHOW shared_preload_libraries')
ifeq ($(findstring namecheck,$(preloaded)),)
$(info The server does not preload namecheck; skipping: $(filter live_%,$(REGRESS) $(ISOLATION)))
REGRESS := $(filter-out live_%,$(REGRESS))
ISOLATION := $(filter-out live_%,$(ISOLATION))
endif
endif

include $(PGXS)

$(OBJS) $(OBJS:.o=.bc): $(wildcard $(srcdir)/src/*.h $(srcdir)/src/*/*.h $(srcdir)/src/*/*/*.h)

endif

.PHONY: $(TASKS)

help:
	@echo 'make               build the extension; PG_CONFIG=... picks the server'
	@echo 'make install       install it; DESTDIR=... stages it'
	@echo 'make installcheck  run the SQL tests against a running server'
	@echo 'make clean         remove everything built'
	@echo
	@echo 'These install the packages they lack, and touch no existing cluster:'
	@sed -n 's/^\([a-z-]*\):.*## /\1 /p' Makefile | \
		while read -r task text; do printf 'make %-13s %s\n' "$$task" "$$text"; done

demo: ## show namecheck at work on a million names, then open psql
	@scripts/demo.sh

test: ## run all tests; SUITES='unit regress isolation tap' and TESTS=... pick some
	@scripts/test.sh

example: ## serve the sign-up form in examples/signup
	@examples/signup/run.sh

test-example: ## test that form in a browser
	@examples/signup/test.sh

test-node: ## lint and test the Node client; TESTS=... picks files
	@clients/node/test.sh

test-orms: ## run the recipes for Prisma and Drizzle
	@clients/node/orms/test.sh

test-rails: ## run the manual's Rails recipe
	@test/rails/run.sh

test-wasm: ## build src/core to WebAssembly, and test it from Node
	@test/wasm/run.sh

bench: ## run the benchmarks; NAMES=... sets the table's size
	@bench/run.sh

bench-node: ## measure the Node client and its mirror; SECTIONS=... picks some
	@clients/node/bench.sh

test-python: ## lint and test the Python client; TESTS=... picks tests
	@clients/python/test.sh

bench-python: ## measure the Python client's mirror
	@clients/python/bench.sh

fuzz: ## fuzz the core; FUZZ_SECONDS=... for each
	@scripts/fuzz.sh

lint: ## run clang-format, clang-tidy, shellcheck and perlcritic
	@scripts/lint.sh

format: ## rewrite the C files with clang-format
	@scripts/lint.sh --format

dist: ## pack the last commit as namecheck-VERSION.zip, for PGXN
	@packaging/dist.sh

deb: ## build a Debian package for one PostgreSQL version
	@packaging/deb.sh
