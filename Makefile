# `make` builds build/weir. The README lists the other targets.

BUILD ?= build
CFLAGS ?= -O2 -g -flto=auto
CXXFLAGS ?= $(CFLAGS)
WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wvla
PACKAGES = glib-2.0 jansson libpcre2-8 libfyaml rdkafka simdjson zlib libzstd libmicrohttpd libcurl libsystemd

# Expanded late, so that pkg-config runs only after the packages are installed.
INCLUDES = -I. -D_GNU_SOURCE $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES)))
LIBRARIES = $(shell pkg-config --libs $(PACKAGES)) -lrocksdb -lnng -lmbedx509 -lcsv -lm -pthread

FOLDERS = base streams patterns connectors cep
SOURCES := $(sort $(shell find $(FOLDERS) -name '*.c' -o -name '*.cpp'))
OBJECTS := $(SOURCES:%=$(BUILD)/%.o)
MAIN := $(BUILD)/cep/cli/commands/main.c.o
EMBEDDED := $(BUILD)/example_rules.o $(BUILD)/served_files.o

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(sort $(wildcard tests/unit/*.c tests/simulation/*.c)))
PYTHON_TESTS := $(sort $(shell find tests/differential tests/simulation tests/e2e/service tests/e2e/docs.py tests/scenarios/operators.py -name '*.py' -perm -u+x))
TEST_SUPPORT := $(patsubst %,$(BUILD)/%.o,$(wildcard tests/unit/support/*.c))

PREFIX ?= /usr/local
UNITDIR ?= $(PREFIX)/lib/systemd/system
ZSHDIR ?= $(PREFIX)/share/zsh/site-functions
INSTALL_FILES = DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' UNITDIR='$(UNITDIR)' ZSHDIR='$(ZSHDIR)' packaging/install

KILLS ?= 200
FUZZ_SECONDS ?= 5
FUZZ_CFLAGS = -O1 -g1 -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all \
	-fno-sanitize=pointer-overflow -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION

JOBS := $(shell nproc)
PROVE = WEIR=$(abspath $(BUILD)/weir) prove --exec '' $(PROVE_FLAGS)

.PHONY: all demo install uninstall deb test test-install test-kafka test-cluster chaos fuzz fuzzer bench test-programs show-includes format clean
.SECONDARY:

all: $(BUILD)/weir

demo:
	@tools/install-packages build
	@$(MAKE) --no-print-directory -j$(JOBS) all
	$(BUILD)/weir demo

install:
	@tools/install-packages build
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@$(INSTALL_FILES) $(BUILD)/weir

uninstall:
	@$(INSTALL_FILES) --undo

deb:
	@tools/install-packages build deb
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@packaging/debian/build $(BUILD)/weir $(BUILD)

test:
	@tools/install-packages build test
	@$(MAKE) --no-print-directory -j$(JOBS) all test-programs
	$(PROVE) -j$(JOBS) tests/e2e/cli/*.bats $(PYTHON_TESTS) $(UNIT_TESTS)

test-install:
	@tools/install-packages build deb test-install
	@$(MAKE) --no-print-directory -j$(JOBS) all
	$(PROVE) tests/e2e/install/run.py

test-cluster:
	@tools/install-packages build test broker cluster
	@$(MAKE) --no-print-directory -j$(JOBS) all $(BUILD)/disk.so
	$(PROVE) tests/e2e/cluster/run.py

test-kafka:
	@tools/install-packages build test $(if $(KAFKA),,broker)
	@$(MAKE) --no-print-directory -j$(JOBS) all $(BUILD)/disk.so
	$(PROVE) tests/e2e/kafka/run.py

chaos:
	@tools/install-packages build test broker
	@$(MAKE) --no-print-directory -j$(JOBS) all $(BUILD)/disk.so
	KILLS=$(KILLS) $(PROVE) -v tests/e2e/kafka/run.py :: chaos

# Each target starts from its own seeds, and runs for FUZZ_SECONDS.
fuzz: fuzzer
	FUZZ_SECONDS=$(FUZZ_SECONDS) $(PROVE) tests/fuzz/fuzz.bats

fuzzer:
	@tools/install-packages build test fuzz
	@$(MAKE) --no-print-directory -j$(JOBS) BUILD=build/fuzz CC=clang CXX=clang++ WARNINGS=-w CFLAGS='$(FUZZ_CFLAGS)' build/fuzz/fuzzer

$(BUILD)/fuzzer: $(BUILD)/tests/fuzz/targets.c.o $(BUILD)/libweir.a
	@$(CXX) $(CFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)

bench:
	@tools/install-packages build bench broker cluster
	@$(MAKE) --no-print-directory -j$(JOBS) all $(BUILD)/libweir.a
	tests/bench/run.py --weir $(BUILD)/weir $(BENCH_FLAGS)
	WEIR=$(abspath $(BUILD)/weir) tests/bench/service.py
	WEIR=$(abspath $(BUILD)/weir) tests/bench/state.py
	WEIR=$(abspath $(BUILD)/weir) tests/bench/delivery.py
	WEIR=$(abspath $(BUILD)/weir) tests/bench/overload.py
	WEIR=$(abspath $(BUILD)/weir) tests/bench/cluster.py

test-programs: $(UNIT_TESTS) $(BUILD)/delays.so $(BUILD)/disk.so

$(BUILD)/delays.so: tests/differential/delays.c
$(BUILD)/disk.so: tests/disk.c
$(BUILD)/delays.so $(BUILD)/disk.so:
	@mkdir -p $(@D)
	@$(CC) -D_GNU_SOURCE -shared -fPIC -o $@ $<

show-includes:
	@echo $(INCLUDES)

format:
	find $(FOLDERS) tests -name '*.[ch]' -o -name '*.cpp' | xargs clang-format -i

clean:
	rm -rf $(BUILD)

$(BUILD)/weir: $(OBJECTS) $(EMBEDDED)
	@echo "  LD $@"
	@$(CXX) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/libweir.a: $(filter-out $(MAIN),$(OBJECTS)) $(EMBEDDED)
	@rm -f $@
	@gcc-ar rcs $@ $^

$(UNIT_TESTS): %: %.c.o $(TEST_SUPPORT) $(BUILD)/libweir.a
	@echo "  LD $@"
	@$(CXX) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) -lcmocka

$(BUILD)/tests/unit/database: $(BUILD)/tests/disk.c.o

$(BUILD)/%.c.o: %.c
	@mkdir -p $(@D)
	@echo "  CC $<"
	@$(CC) -std=c11 $(INCLUDES) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/%.cpp.o: %.cpp
	@mkdir -p $(@D)
	@echo "  CXX $<"
	@$(CXX) -std=c++17 $(INCLUDES) $(CPPFLAGS) $(WARNINGS) $(CXXFLAGS) -MMD -MP -c -o $@ $<

# The binary carries the demo's rules and the console, so that it runs from anywhere.
$(BUILD)/example_rules.o: $(sort $(wildcard examples/rules/*.cep))
$(BUILD)/served_files.o: $(sort $(wildcard cep/console/*)) docs/openapi.yaml
$(EMBEDDED): tools/embed
	@mkdir -p $(@D)
	@tools/embed $(basename $(@F)) $(filter-out tools/embed,$^) | $(CC) -std=c11 -I. $(CFLAGS) -x c -c -o $@ -

-include $(wildcard $(OBJECTS:.o=.d) $(BUILD)/tests/*/*.d $(BUILD)/tests/*/*/*.d)
