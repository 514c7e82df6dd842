# One set of tags for building, testing, vetting and linting lets them share
# Go's build cache, so SQLite's C is compiled once (and once more for RACE=1).
# They are what a static musterd needs. Repeat them in .golangci.yml.
TAGS := netgo,osusergo,sqlite_omit_load_extension
# The suites that `make test` leaves out, but that must still compile.
SUITE_TAGS := hosts,bench,soak,dist,released,browser

# Binaries name no folder of the machine that built them, and clones share a build cache.
# The tags are for the tests that run go themselves.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath -tags=$(TAGS)
# Without QPSG, SQLite compiles most cached statements again at each use, which costs
# a replica three quarters of its time. MEMSTATUS takes a lock at each allocation.
export CGO_CFLAGS := -O2 -DSQLITE_ENABLE_QPSG -DSQLITE_DEFAULT_MEMSTATUS=0

# quote keeps a user's text one word in a recipe.
quote = '$(subst ','\'',$1)'

LDFLAGS := -s -w
# VERSION=1.2.3 overrides the version in internal/base/version.
ifneq ($(filter command,$(origin VERSION)),)
ifneq ($(shell scripts/release/valid-version $(call quote,$(VERSION)) && echo yes),yes)
$(error bad VERSION "$(VERSION)"; want one like 1.2.3 or 1.3.0-rc1)
endif
LDFLAGS += -X github.com/muster-ha/muster/internal/base/version.stamp=muster-release:$(VERSION);
endif
PREFIX ?= /usr/local
ARCHES ?= amd64 arm64

BIN := bin
PURE_COMMANDS := $(filter-out ./cmd/musterd ./cmd/muster-hook-tool,$(wildcard ./cmd/*))
# musterd embeds the hook tools' program, from a file named for its architecture.
HOOK_TOOL := internal/machine/hookrun/built/muster-hook-tool
TOOLS := $(CURDIR)/.tools
RACE_BIN := $(CURDIR)/.build/race

# PKGS and TESTFLAGS narrow a run: make test PKGS=./workers/... TESTFLAGS='-run Reap -v'
PKGS ?= ./...
TESTFLAGS ?=
BENCH ?= .
# RACE=1 runs the tests under the race detector, and gives the chaos suite a musterd
# that has it too. It leaves out the suites that only drive the built binaries: they
# gain from it only with such a musterd, which is several times slower. RACE=all gives
# them one. The simulation takes one step at a time, and has nothing to race; packages
# hold only the static musterd.
SUITES := github.com/muster-ha/muster/acceptancetests
RACED_AGENTS.1 := $(SUITES)/chaos
RACED_AGENTS.all := %
UNRACED.all := $(SUITES)/simulation $(SUITES)/packages
UNRACED.1 := $(UNRACED.all) $(addprefix $(SUITES)/,actions bundles cluster containers damage formats guides healing maas maasprovider \
	models overview power presence records recovery relations remote rolling secrets site thirdparty trust units upgrade)
# SQLite compiles ten times faster unoptimised, which the detector's own cost hides.
RACE_ENV := CGO_CFLAGS='$(CGO_CFLAGS) -O0' GORACE=atexit_sleep_ms=0

.PHONY: build build-race hook-tool check test soak bench demo install uninstall dist describe test-dist test-released test-browser generate lint vet tools test-hosts clean help

build: hook-tool ## Build every command into bin/
	CGO_ENABLED=0 go build -tags $(TAGS) -ldflags '$(LDFLAGS)' -o $(BIN)/ $(PURE_COMMANDS)
	CGO_ENABLED=1 go build -tags $(TAGS) -ldflags '$(LDFLAGS) -linkmode external -extldflags -static' -o $(BIN)/ ./cmd/musterd

# muster looks for musterd and the plugins beside itself, so they all go along.
build-race: hook-tool
	$(RACE_ENV) CGO_ENABLED=1 go build -tags $(TAGS) -race -ldflags '$(LDFLAGS)' -o '$(RACE_BIN)/' ./cmd/musterd
	CGO_ENABLED=0 go build -tags $(TAGS) -ldflags '$(LDFLAGS)' -o '$(RACE_BIN)/' $(PURE_COMMANDS)

# Another architecture's copy is removed, or musterd would carry both. The rename
# lets a build that runs beside this one embed a whole file.
hook-tool: wanted = $(HOOK_TOOL)-$(or $(GOARCH),$(shell go env GOARCH))
hook-tool:
	@rm -f $(filter-out $(wanted),$(wildcard $(HOOK_TOOL)-*))
	CGO_ENABLED=0 go build -buildvcs=false -ldflags '-s -w' -o .build/hook-tool.$$$$ ./cmd/muster-hook-tool && mv -f .build/hook-tool.$$$$ $(wanted)

# run-tests takes a folder of binaries, flags and packages. Go's test cache
# cannot see the binaries that a test runs, hence -count=1. Without the race
# detector the suites mostly wait, so one more runs at a time.
run-tests = $(if $3,$(if $2,$(RACE_ENV)) MUSTER_BIN='$1' go test -tags $(TAGS) $2 -vet=off -count=1 -p $(if $2,2,3) -parallel 4 -timeout 20m $3 $(TESTFLAGS) || status=1;)

test: all = $(shell go list -tags $(TAGS) $(PKGS))
test: raced = $(if $(RACE),$(filter-out $(UNRACED.$(RACE)),$(all)))
test: build $(if $(RACE),build-race) ## Run the unit and acceptance tests; RACE=1 or RACE=all adds the race detector
	@status=0; \
	$(call run-tests,$(CURDIR)/bin,-race,$(filter-out $(RACED_AGENTS.$(RACE)),$(raced))) \
	$(call run-tests,$(RACE_BIN),-race,$(filter $(RACED_AGENTS.$(RACE)),$(raced))) \
	$(call run-tests,$(CURDIR)/bin,,$(filter-out $(raced),$(all))) \
	exit $$status

check: lint ## Lint, and run the unit tests that a change can have affected
	go test -vet=off $(filter-out $(SUITES)/%,$(shell go list $(PKGS))) $(TESTFLAGS)

soak: build ## Run the long simulation and the long chaos test
	MUSTER_BIN='$(CURDIR)/bin' go test -tags $(TAGS),soak -count=1 -p 1 -timeout 3h ./acceptancetests/simulation ./acceptancetests/chaos $(TESTFLAGS)

bench: build ## Run the benchmarks; BENCH= picks some
	MUSTER_BIN='$(CURDIR)/bin' go test -tags $(TAGS),bench -count=1 -v -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h ./acceptancetests/bench $(TESTFLAGS)

demo: build ## Leave a three-controller cluster named demo, with a balanced web service, running on this machine
	@scripts/demo

install: build describe ## Install under PREFIX (/usr/local); DESTDIR is honoured
	CC='$(shell go env CC)' scripts/release/stage bin bin .build/install
	scripts/release/install .build/install $(call quote,$(PREFIX)) $(call quote,$(DESTDIR))

uninstall: ## Remove what install put under PREFIX
	scripts/release/uninstall $(call quote,$(PREFIX)) $(call quote,$(DESTDIR))

dist: build describe ## Write a tar.gz and a .deb for each of ARCHES (amd64 arm64) into dist/
	@scripts/release/dist dist $(ARCHES)

# describe writes man pages, the reference and the notices, from the binaries.
describe:
	CGO_ENABLED=0 go build -tags $(TAGS) -ldflags '-s -w' -o .build/ ./scripts/describe

test-dist: dist ## Check both architectures' packages, running the other's agent under qemu-user
	MUSTER_BIN='$(CURDIR)/bin' go test -tags $(TAGS),dist -count=1 -run Foreign ./acceptancetests/packages $(TESTFLAGS)

test-released: build ## Upgrade and restore a cluster of the last release, which is built from git
	MUSTER_BIN='$(CURDIR)/bin' go test -tags $(TAGS),released -vet=off -count=1 -timeout 20m -run Released ./acceptancetests/upgrade $(TESTFLAGS)

test-browser: build ## Use the dashboard in Chromium; TESTFLAGS='-screenshots /DIR' saves each view
	MUSTER_BIN='$(CURDIR)/bin' go test -tags $(TAGS),browser -vet=off -count=1 -timeout 20m ./acceptancetests/browser $(TESTFLAGS)

generate: $(TOOLS)/protogen ## Regenerate code and docs/reference
	PATH='$(TOOLS)':"$$PATH" protogen -in agent/api/proto -out agent/api \
		go:module=github.com/muster-ha/muster/agent/api \
		connect-go:module=github.com/muster-ha/muster/agent/api,simple
	PATH='$(TOOLS)':"$$PATH" protogen -in plugins/internal/wire -out plugins/internal/wire \
		go:paths=source_relative \
		go-grpc:paths=source_relative
	$(MAKE) --no-print-directory build
	PATH='$(TOOLS)':"$$PATH" CGO_ENABLED=0 go generate -tags $(TAGS) ./...

# The linter's cache holds paths, and with -trimpath all clones have the same keys.
# Sharing it would replay one clone's findings in another, without their //nolint.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.build/lint-cache
lint: $(TOOLS)/golangci-lint ## Run golangci-lint on all code and tests
	'$(TOOLS)/golangci-lint' run --allow-serial-runners $(PKGS)

vet: ## Run go vet on all code and tests
	go vet -tags $(TAGS),$(SUITE_TAGS) $(PKGS)

test-hosts: build ## Run the tests that need real LXD and SSH hosts (as root)
	scripts/test-hosts/run -tags $(TAGS),hosts $(TESTFLAGS)

tools: $(TOOLS)/golangci-lint $(TOOLS)/protogen ## Install the pinned tools into .tools/

# go install leaves a current binary untouched, and make would then ask again.
$(TOOLS)/golangci-lint: .ci/tools/lint/go.mod .ci/tools/lint/go.sum
	GOBIN='$(TOOLS)' go -C .ci/tools/lint install tool
	touch '$@'

$(TOOLS)/protogen: .ci/tools/proto/go.mod .ci/tools/proto/go.sum $(wildcard .ci/tools/proto/protogen/*.go)
	GOBIN='$(TOOLS)' go -C .ci/tools/proto install tool
	touch '$@'

clean: ## Remove what was built, except the tools
	rm -rf bin dist .build $(HOOK_TOOL)-*

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-11s %s\n", $$1, $$2 }' Makefile
