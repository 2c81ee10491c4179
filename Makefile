# make          build build/bulkhop
# make install  install it under PREFIX, staged in DESTDIR; `make deb` packs it instead
# make demo     index sample documents on local servers
# make test     run the tests on single servers, also under ASan and UBSan
# make test-matrix  test on Elasticsearch, clusters, older servers and TSan; MATRIX=upgrade picks one
# make test-deploy  check the image, the packages, the manifests and the monitoring
# make lint     check formatting and run the analysers
# make bench    compare with other consumers; BENCH='null scale' picks some
# make fuzz     run each fuzzer for FUZZ_SECONDS
# make soak     the long form of every test; SOAK=simulation picks one part

BUILD ?= build
PREFIX ?= /usr/local
PYTHON ?= /usr/bin/python3
FUZZ_SECONDS ?= 300
# The longest parts come first, so that the lanes end together.
MATRIX ?= cluster_consumers cluster_rebuilds publishers opensearch elasticsearch9 elasticsearch7 \
	rabbitmq3 security upgrade threads libjq
SOAK ?= cluster_consumers cluster_rebuilds exclusive slow unsanitized elasticsearch8 opensearch2 \
	$(filter-out cluster_%,$(MATRIX)) simulation
# Other major versions format and warn differently.
CLANG_FORMAT ?= clang-format-19
CLANG_TIDY ?= clang-tidy-19
GO := GO111MODULE=off GOPATH=/usr/share/gocode go
WITH_SERVERS = PYTHON=$(PYTHON) SERVERS_IN_MEMORY=true scripts/servers.sh with
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

LIBRARIES := librabbitmq libcurl yajl libconfig libevent_core zlib libdeflate libssl libcrypto
WARNINGS := -Wall -Wextra -Wpedantic -Werror -Wshadow -Wconversion -Wformat=2 -Wcast-qual \
	-Wwrite-strings -Wstrict-prototypes -Wmissing-prototypes -Wundef -Wvla
SANITIZERS := -O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all

# These are gcc's. Fat objects keep the warnings that only optimising finds.
CFLAGS ?= -O3 -g -flto=auto -ffat-lto-objects -fno-plt
COMPILE_FLAGS = -std=c11 -D_XOPEN_SOURCE=700 -D_FILE_OFFSET_BITS=64 -pthread -I. -Iconsumer \
	$(WARNINGS) $(shell pkg-config --silence-errors --cflags $(LIBRARIES)) $(CPPFLAGS)
# libjq 1.6 has no pkg-config file.
LINK_FLAGS = -pthread $(shell pkg-config --libs $(LIBRARIES)) -ljq -lm $(LDFLAGS)

SOURCES := $(sort $(shell find common consumer -name '*.c'))
TEST_SOURCES := $(wildcard tests/*/*.c)
HEADERS := $(sort $(shell find common consumer tests -name '*.h'))
objects = $(patsubst %.c,$(BUILD)/%.o,$(1))
LIBRARY := $(BUILD)/libbulkhop.a
FUZZERS := $(notdir $(wildcard tests/fuzz/seeds/*))

.PHONY: all programs sanitized demo test soak fuzz bench lint format docs clean
.PHONY: install deb test-deploy test-matrix thread-sanitized matrix-programs
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/bulkhop

$(BUILD)/%.o: %.c Makefile
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) $(COMPILE_FLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/presets.o: scripts/embed-presets.sh config/presets $(wildcard config/presets/*.conf)
	@mkdir -p $(@D)
	@$< $(sort $(filter %.conf,$^)) > $(@:.o=.c)
	@$(CC) $(COMPILE_FLAGS) $(CFLAGS) -c $(@:.o=.c) -o $@

$(LIBRARY): $(call objects,$(filter-out consumer/main.c,$(SOURCES))) $(BUILD)/presets.o
	@$(RM) $@
	@$(AR) qcs $@ $^

$(BUILD)/bulkhop: $(call objects,consumer/main.c) $(LIBRARY)
	@echo "LD $@"
	@$(CC) $(CFLAGS) $^ $(LINK_FLAGS) -o $@

$(BUILD)/unit: $(call objects,$(wildcard tests/unit/*.c)) $(LIBRARY)
	@$(CC) $(CFLAGS) $^ $(LINK_FLAGS) -lcmocka -o $@

$(BUILD)/simulation: $(call objects,$(wildcard tests/simulation/*.c tests/unit/invariants.c)) $(LIBRARY)
	@$(CC) $(CFLAGS) $^ $(LINK_FLAGS) -o $@

$(BUILD)/fuzz_%: $(BUILD)/tests/fuzz/%.o $(LIBRARY)
	@$(CC) $(CFLAGS) -fsanitize=fuzzer $^ $(LINK_FLAGS) -o $@

$(BUILD)/replay_%: $(call objects,tests/fuzz/%.c tests/fuzz/replay.c) $(LIBRARY)
	@$(CC) $(CFLAGS) $^ $(LINK_FLAGS) -o $@

BENCH_HEAP = -Xms4g -Xmx4g
BENCH_PROGRAMS = $(addprefix $(BUILD)/bench/,bare null_sink baseline records spring/Baseline.class)

$(BUILD)/bench/%: $(BUILD)/tests/bench/%.o $(LIBRARY)
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $^ -Wl,--as-needed $(LINK_FLAGS) -levent_extra -o $@

# Linked first, what is compiled for the libjq in that folder keeps the library's own objects out.
$(BUILD)/libjq/bulkhop: $(wildcard consumer/jq/*.c) $(call objects,consumer/main.c) $(LIBRARY)
	@$(CC) -isystem $(@D)/include $(COMPILE_FLAGS) $(CFLAGS) -fno-lto $^ $(@D)/lib/libjq.so \
		-Wl,-rpath,$(abspath $(@D))/lib $(LINK_FLAGS) -o $@

$(BUILD)/bench/baseline: tests/bench/baseline.go
	$(GO) build -o $@ $<

$(BUILD)/bench/spring/jars: tests/bench/spring/pom.xml
	@$(RM) -r $@
	mvn --batch-mode --quiet --file $< dependency:copy-dependencies -DoutputDirectory=$(abspath $@).new
	@mv $@.new $@

$(BUILD)/bench/spring/Baseline.class: tests/bench/spring/Baseline.java $(BUILD)/bench/spring/jars
	javac -Xlint:all,-path -Werror -proc:none -cp '$(@D)/jars/*' -d $(@D) $<

programs: $(BUILD)/bulkhop $(BUILD)/unit $(BUILD)/simulation

sanitized:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/sanitized CFLAGS='$(SANITIZERS)' programs \
		$(addprefix $(BUILD)/sanitized/replay_,$(FUZZERS))

thread-sanitized:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/threads CFLAGS='-Og -g1 -fsanitize=thread' all

$(BUILD)/bulkhop.1: scripts/man-page.sh $(BUILD)/bulkhop
	@$^ > $@

install: TO = $(DESTDIR)$(PREFIX)
install: $(BUILD)/bulkhop $(BUILD)/bulkhop.1
	install -D $(BUILD)/bulkhop "$(TO)/bin/bulkhop"
	install -D -m 644 $(BUILD)/bulkhop.1 "$(TO)/share/man/man1/bulkhop.1"
	install -D -m 644 config/package/completion.bash "$(TO)/share/bash-completion/completions/bulkhop"
	sed 's|@BINDIR@|$(PREFIX)/bin|' config/package/bulkhop.service | \
		install -D -m 644 /dev/stdin "$(TO)/lib/systemd/system/bulkhop.service"
	for page in README.md CHANGELOG.md LICENSE $$(find docs -type f); do \
		install -D -m 644 $$page "$(TO)/share/doc/bulkhop/$$page" || exit; done
	install -D -m 644 -t "$(TO)/share/doc/bulkhop/config" config/*.conf

deb:
	@scripts/setup.sh build package
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@scripts/deb.sh $(BUILD)

test-deploy:
	@scripts/setup.sh build test package deploy
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@$(WITH_SERVERS) scripts/test-deploy.sh $(BUILD)

matrix-programs:
	@scripts/setup.sh build test elasticsearch publishers
	@scripts/node-modules.sh $(BUILD)
	@$(MAKE) --no-print-directory -j$(JOBS) all $(BUILD)/simulation thread-sanitized

test-matrix: matrix-programs
	@$(WITH_SERVERS) scripts/test-matrix.sh $(BUILD) short $(MATRIX)

soak: matrix-programs
	@$(MAKE) --no-print-directory -j$(JOBS) sanitized
	@$(WITH_SERVERS) scripts/test-matrix.sh $(BUILD) long $(SOAK)

demo:
	@scripts/setup.sh build
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@scripts/servers.sh with scripts/demo.sh

test:
	@scripts/setup.sh build test
	@scripts/node-modules.sh $(BUILD)
	@$(MAKE) --no-print-directory -j$(JOBS) all $(BUILD)/simulation sanitized
	@$(WITH_SERVERS) scripts/test.sh $(BUILD)

bench:
	@scripts/setup.sh build test bench $(filter elasticsearch,$(SEARCH_SERVER))
	@scripts/node-modules.sh $(BUILD)
	@$(MAKE) --no-print-directory -j$(JOBS) all $(BENCH_PROGRAMS)
	@OPENSEARCH_JAVA_OPTS='$(BENCH_HEAP)' ELASTICSEARCH_JAVA_OPTS='$(BENCH_HEAP)' \
		NODE_PATH=$(abspath $(BUILD))/node_modules \
		PYTHONPATH=tests/e2e scripts/servers.sh with $(PYTHON) tests/bench/bench.py --build $(BUILD) $(BENCH)

fuzz:
	@scripts/setup.sh build fuzz
	@$(MAKE) --no-print-directory -j$(JOBS) BUILD=$(BUILD)/fuzz CC=clang \
		CFLAGS='$(SANITIZERS) -fsanitize=fuzzer-no-link' $(addprefix run-fuzzer/,$(FUZZERS))

run-fuzzer/%: $(BUILD)/fuzz_%
	@mkdir -p $(BUILD)/corpus/$*
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -verbosity=0 -print_final_stats=1 \
		-artifact_prefix=$(BUILD)/$*- $(BUILD)/corpus/$* tests/fuzz/seeds/$*

lint:
	@scripts/setup.sh build test bench lint
	@$(MAKE) --no-print-directory -j$(JOBS) all $(BENCH_PROGRAMS) \
		$(patsubst %.c,$(BUILD)/%.tidy,$(SOURCES) $(TEST_SOURCES))
	@$(CLANG_FORMAT) --dry-run --Werror $(SOURCES) $(TEST_SOURCES) $(HEADERS)
	scripts/check-layout.sh
	scripts/check-calls.sh $(BUILD)
	flake8 tests scripts
	! gofmt -d tests/bench | grep .
	$(GO) vet tests/bench/baseline.go
	NODE_PATH=/usr/share/nodejs eslint --format unix tests/bench
	shellcheck .ci/run scripts/*.sh scripts/*/*.sh config/package/*.bash config/package/p*
	yamllint --strict config docker tests
	$(BUILD)/bulkhop settings | diff -u docs/reference/settings.md - || { echo "run 'make docs'"; exit 1; }
	scripts/helm-schema.py --check $(BUILD)/bulkhop
	scripts/check-manual.py

# The object stands for the file and all that it includes, so only what changed is analysed again.
$(BUILD)/%.tidy: $(BUILD)/%.o .clang-tidy tests/.clang-tidy
	@echo "TIDY $*.c"
	@$(CLANG_TIDY) --quiet $*.c -- $(COMPILE_FLAGS) -fno-caret-diagnostics
	@touch $@

format:
	@$(CLANG_FORMAT) -i $(SOURCES) $(TEST_SOURCES) $(HEADERS)

docs: $(BUILD)/bulkhop
	$< settings > docs/reference/settings.md
	scripts/helm-schema.py $<

clean:
	$(RM) -r $(BUILD)

-include $(patsubst %.c,$(BUILD)/%.d,$(SOURCES) $(TEST_SOURCES))
