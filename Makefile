# make          build into build/
# make run      mount the default mount, and show a key expire and another be evicted
# make test     run every test, plain and under ASan and UBSan
# make soak     run the random tests for about half an hour, under ThreadSanitizer too
# make fuzz     fuzz each parser for FUZZ_SECONDS
# make lint     check format, lint, and compile with warnings as errors
# make bench    time ttlfs against Redis and tmpfs
# make install  install under PREFIX, and DESTDIR if it is set; make uninstall undoes it
# make deb      make a Debian package in build/; make dist makes a source archive there

CFLAGS ?= -O2 -g
BUILD  := build

PREFIX  ?= /usr/local
# Not every shell expands the tilde in PREFIX=~/.local.
override PREFIX := $(patsubst ~/%,$(HOME)/%,$(PREFIX))

BINDIR  := $(PREFIX)/bin
SBINDIR := $(PREFIX)/sbin
DATADIR := $(PREFIX)/share
UNITDIR := $(DATADIR)/systemd/user
ZSHDIR  := $(DATADIR)/zsh/site-functions

# mount(8) looks for helpers only in /sbin. No other prefix is ours to reach out of.
HELPER_LINK := $(if $(filter /usr/local,$(PREFIX)),/sbin/mount.ttlfs)

ifdef ASAN
BUILD    := build/asan
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
else ifdef TSAN
BUILD    := build/tsan
SANITIZE := -fsanitize=thread
endif

FUSE_CFLAGS = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags fuse3))
FUSE_LIBS   = $(shell pkg-config --libs fuse3)
LANGUAGE    = -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I.
WARNINGS    = -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes
LINK        = $(CC) $(SANITIZE) $(CFLAGS) $(LDFLAGS) -o $@ $^

VERSION = $(shell sed -n 's/.*TTLFS_VERSION "\(.*\)"/\1/p' common/protocol.h)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $1))

sources = $(wildcard $1/*.c $1/*/*.c)

COMMON  := $(call objects,$(call sources,common))
STORE   := $(call objects,$(call sources,store)) $(COMMON)
DAEMON  := $(call objects,$(call sources,fs)) $(STORE)
COMMAND := $(call objects,$(call sources,cli)) $(COMMON)

# Each C file in tests/tools is a program that the suites run.
TOOLS := $(patsubst tests/tools/%.c,$(BUILD)/tests/%,$(wildcard tests/tools/*.c))

MAN_PAGES := $(addprefix $(BUILD)/man/,ttlfs.1 ttlfs.5 mount.ttlfs.8)

FUZZERS      := $(patsubst tests/fuzz/%.c,$(BUILD)/fuzz/%,$(wildcard tests/fuzz/*.c))
FUZZ_SECONDS ?= 60

C_FILES     := $(wildcard $(foreach top,common store fs cli tests,$(top)/*.[ch] $(top)/*/*.[ch]))
SHELL_FILES := $(wildcard .ci/* .packaging/deb .packaging/man .packaging/*.bash \
                 examples/*.sh tests/*.bash tests/*.bats tests/bench/*.sh)
SUITES      ?= tests
JOBS        := -j$(shell nproc)

.PHONY: all run test test-programs check soak fuzz fuzzers lint bench install uninstall dist deb clean
.SECONDARY:

all: $(BUILD)/mount.ttlfs $(BUILD)/ttlfs $(MAN_PAGES)

$(BUILD)/mount.ttlfs: $(DAEMON)
	$(LINK) $(FUSE_LIBS) -ljemalloc -lsqlite3 -lhiredis -lssl -lcrypto -pthread -lm

# Loading even libc would slow every cached call, so the command is static unless it is sanitized.
$(BUILD)/ttlfs: $(COMMAND)
	$(LINK) $(if $(SANITIZE),,-static-pie) -lmd -ljansson -lncursesw -ltinfo -pthread

$(MAN_PAGES): $(wildcard docs/*.md) .packaging/man .packaging/man.awk common/protocol.h
	@mkdir -p $(@D)
	.packaging/man $(@F) $(VERSION) >$@.new
	@mv $@.new $@

$(BUILD)/obj/fs/%.o: INCLUDES = $(FUSE_CFLAGS)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(INCLUDES) $(WARNINGS) $(SANITIZE) -fPIE $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# The unit tests make allocations fail by wrapping these.
$(BUILD)/tests/unit: $(call objects,tests/unit/*.c) $(STORE)
	@mkdir -p $(@D)
	$(LINK) -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc -lcmocka -ljemalloc -lsqlite3 -lm

$(BUILD)/tests/bench: $(call objects,tests/bench/*.c)
	@mkdir -p $(@D)
	$(LINK) -lhiredis -pthread -lm

$(BUILD)/tests/%: $(BUILD)/obj/tests/tools/%.o
	@mkdir -p $(@D)
	$(LINK) -pthread

$(BUILD)/fuzz/%: $(BUILD)/obj/tests/fuzz/%.o $(STORE) \
                 $(call objects,fs/options/*.c cli/process/*.c cli/run/entry.c \
                   fs/share/connection.c fs/share/path.c)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer $(FUSE_LIBS) -ljemalloc -lsqlite3 -lhiredis -lcrypto -lm

test-programs: all $(BUILD)/tests/unit $(TOOLS)

run:
	@.ci/packages build run
	@$(MAKE) -s $(JOBS) all
	@PATH="$(abspath $(BUILD)):$$PATH" examples/demo.sh

test:
	@.ci/packages build test
	@$(MAKE) -s $(JOBS) check
	@$(MAKE) -s $(JOBS) check ASAN=1

# One variant's tests. SUITES=tests/expiry.bats picks suites.
check: test-programs
	$(BUILD)/tests/unit
	BUILD="$(abspath $(BUILD))" BATS_TEST_TIMEOUT=180 bats $(SUITES)

soak:
	@.ci/packages build test
	@$(MAKE) -s $(JOBS) test-programs
	@$(MAKE) -s $(JOBS) test-programs ASAN=1
	@$(MAKE) -s $(JOBS) test-programs TSAN=1
	@for build in build build/asan build/tsan; do \
	    BUILD="$(CURDIR)/$$build" EFFORT=$${EFFORT:-60} bats tests/soak.bats || exit; done

fuzz:
	@.ci/packages build fuzz
	@$(MAKE) -s $(JOBS) fuzzers ASAN=1 BUILD=build/clang CC=clang \
	    CFLAGS='-O1 -g -Werror -fsanitize=fuzzer-no-link'

fuzzers: $(FUZZERS)
	@for fuzzer in $^; do \
	    mkdir -p $$fuzzer.corpus; \
	    $$fuzzer $$fuzzer.corpus -dict=tests/fuzz/words.dict -max_len=256 -close_fd_mask=3 -timeout=5 \
	        -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$$fuzzer. 2>$$fuzzer.log || \
	        { tail -40 $$fuzzer.log; exit 1; }; \
	    echo "$$fuzzer: $$(tail -1 $$fuzzer.log)"; done

lint:
	@.ci/packages build lint
	@clang-format --dry-run --Werror $(C_FILES)
	@.ci/layers
	@shellcheck --external-sources $(SHELL_FILES)
	@$(MAKE) -s $(JOBS) test-programs build/strict/tests/bench BUILD=build/strict CFLAGS='-O2 -Werror'
	@echo $(filter %.c,$(C_FILES)) | xargs -n4 -P$$(nproc) \
	    sh -c 'clang-tidy --quiet "$$@" -- $(LANGUAGE) $(FUSE_CFLAGS) -fno-caret-diagnostics' tidy

bench:
	@.ci/packages build bench
	@$(MAKE) -s $(JOBS) all $(BUILD)/tests/bench
	@PATH="$(abspath $(BUILD)):$(abspath $(BUILD))/tests:$$PATH" tests/bench/run.sh

# Each is MODE:SOURCE:DESTINATION.
INSTALLED := 755:$(BUILD)/ttlfs:$(BINDIR)/ttlfs \
             755:$(BUILD)/mount.ttlfs:$(SBINDIR)/mount.ttlfs \
             644:$(BUILD)/man/ttlfs.1:$(DATADIR)/man/man1/ttlfs.1 \
             644:$(BUILD)/man/ttlfs.5:$(DATADIR)/man/man5/ttlfs.5 \
             644:$(BUILD)/man/mount.ttlfs.8:$(DATADIR)/man/man8/mount.ttlfs.8 \
             644:.packaging/ttlfs.bash:$(DATADIR)/bash-completion/completions/ttlfs \
             644:.packaging/ttlfs.zsh:$(ZSHDIR)/_ttlfs \
             644:.packaging/ttlfs.service:$(UNITDIR)/ttlfs.service \
             644:.packaging/ttlfs-cache.service:$(UNITDIR)/ttlfs-cache.service
FOR_EACH_INSTALLED = printf '%s\n' $(INSTALLED) | while IFS=: read -r mode source destination

# A real file where the link would go is a package's, and stays.
install: all
	@$(FOR_EACH_INSTALLED); do install -D -m $$mode $$source "$(DESTDIR)$$destination" || exit; done
	sed -i 's|@BINDIR@|$(BINDIR)|' "$(DESTDIR)$(UNITDIR)/ttlfs.service" \
	    "$(DESTDIR)$(UNITDIR)/ttlfs-cache.service"
ifneq ($(HELPER_LINK),)
	mkdir -p "$(DESTDIR)$(dir $(HELPER_LINK))"
	test -f "$(DESTDIR)$(HELPER_LINK)" || ln -sf $(SBINDIR)/mount.ttlfs "$(DESTDIR)$(HELPER_LINK)"
endif

uninstall:
	@$(FOR_EACH_INSTALLED); do rm -f "$(DESTDIR)$$destination" || exit; done
ifneq ($(HELPER_LINK),)
	test ! -L "$(DESTDIR)$(HELPER_LINK)" || rm "$(DESTDIR)$(HELPER_LINK)"
endif

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=ttlfs-$(VERSION)/ -o $(BUILD)/ttlfs-$(VERSION).tar.gz HEAD

deb:
	@.ci/packages build deb
	@$(MAKE) -s $(JOBS) all
	.packaging/deb $(BUILD) $(VERSION)

clean:
	rm -rf build

-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d)
