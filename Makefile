# Written for make 3.81 and bash 3, which macOS ships.

BIN := bin/sandwatch$(shell go env GOEXE)
TOOL := $(CURDIR)/scripts/tool.sh
PROGRAM := $(CURDIR)/scripts/program.sh
CHART := deploy/helm/sandwatch

VERSION ?= 0.0.0-dev
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
DIST ?= dist
PARTS ?= fixed capacity incident turns

# The race detector needs a C compiler. `make test RACE=` goes without it.
RACE ?= $(shell [ "$$(go env CGO_ENABLED)" = 1 ] && command -v $$(go env CC) >/dev/null && echo -race)

.PHONY: build demo dev test e2e karpenter kueue bench lint lint-deploy dist generate schemas-released recording tidy help

build: ## Build bin/sandwatch
	go build -o $(BIN) ./services/cmd/sandwatch

demo: build ## Serve a recorded cluster; needs only Go
	$(BIN) demo

dev: ## Run against a real local cluster with stuck sandboxes; needs Linux and root
	@scripts/dev.sh

test: ## Run the tests that need only Go; TEST_SEED seeds the property tests
	@echo "note: the property tests use TEST_SEED=$${TEST_SEED:-1}"
	go test $(RACE) $(TESTFLAGS) ./...
	@[ -d ../shared/corpus ] || echo "note: ../shared/corpus is absent, so the corpus tests checked only the project's own samples"

e2e: ## Run the tests on a real cluster, or those that match RUN; needs Linux and root
	@scripts/e2e.sh $(TESTFLAGS)

karpenter: ## Run the scenes and random pools on a real Karpenter; needs Linux and root, and a long first build
	@ADDON=karpenter scripts/e2e.sh -timeout 1h $(TESTFLAGS)

kueue: ## Run the scenes and random queues on a real Kueue; needs Linux and root, and a long first build
	@ADDON=kueue scripts/e2e.sh -timeout 1h $(TESTFLAGS)

bench: ## Measure speed and memory against baselines, or the rows that match ONLY; SCALE=0.1 is quicker
	@scripts/bench.sh

lint: lint-deploy ## Check the Go, protobuf, JavaScript, Python and shell sources, the chart, the alerts and the workflow
	$(TOOL) golangci-lint run ./... ./e2e/...
	cd schemas && $(TOOL) buf lint && $(TOOL) buf format --diff --exit-code
	scripts/typecheck.sh
	scripts/pycheck.sh
	cd schemas && $(TOOL) buf breaking --against released.binpb
	@command -v shellcheck >/dev/null || { echo "shellcheck is missing: install it with your package manager" >&2; exit 1; }
	find .ci/run scripts deploy -type f \( -name '*.sh' -o -name run \) -exec shellcheck -x -P SCRIPTDIR {} +

lint-deploy:
	$(PROGRAM) helm lint --quiet --strict $(CHART) --set gateway.allowUnauthenticated=true
	$(PROGRAM) helm lint --quiet --strict $(CHART) --namespace sandwatch --values $(CHART)/values-production.yaml \
		--set gateway.tokenSecret=tokens,gateway.tlsSecret=tls,provisioner.enabled=true,monitoring.enabled=true
	$(PROGRAM) promtool check rules deploy/prometheus/alerts.yaml
	$(PROGRAM) promtool test rules deploy/prometheus/alerts_test.yaml
	$(PROGRAM) actionlint

dist: ## Build a release of VERSION for PLATFORMS in dist/: archives, an image and the chart
	go run ./scripts/dist -version '$(VERSION)' -out '$(DIST)' $(PLATFORMS)

generate: ## Regenerate the protobuf code, the OpenAPI document and whatever `go generate` writes
	$(TOOL) --install protoc-gen-go protoc-gen-connect-go protoc-gen-go-vtproto
	cd schemas && $(TOOL) buf format --write && $(TOOL) buf generate
	go generate ./...
	cp deploy/nats/permissions.conf deploy/nats/needs-restart.sh deploy/prometheus/alerts.yaml $(CHART)/files/
	cp LICENSE $(CHART)/

schemas-released: ## Make today's schemas the ones that `make lint` keeps compatible
	cd schemas && $(TOOL) buf build --exclude-source-info --output released.binpb

recording: ## Record the demo's PARTS anew on a real cluster; needs Linux and root
	@for part in $(PARTS); do scripts/record.sh $$part || exit; done

tidy: ## Tidy go.mod and e2e/go.mod
	scripts/tidy.sh

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-17s %s\n", $$1, $$2}' Makefile
