MODULES  := ./... ./tests/...
COMMANDS := ./services/tidemark $(addprefix ./,$(wildcard services/*/cmd/*))
SKIPPED  := $(CURDIR)/bin/skipped-tests
VERSION  ?= $(shell awk '/^appVersion:/ { print $$2 }' deploy/helm/tidemark/Chart.yaml)
ARCHS    ?= amd64 arm64
SYSTEMS  ?= linux darwin

.PHONY: help build dist images generate test test-differential test-claims test-faults test-churn test-release test-traces fuzz bench bench-gangs bench-claims bench-packing bench-forecast lint lint-python demo test-schedules test-upgrade test-outages test-containers test-versions test-oldest test-newest FORCE

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the CLI and every service into bin/
	go build -o bin/ $(COMMANDS)
	ln -sf tidemark bin/kubectl-tidemark
	ln -sf tidemark bin/kubectl_complete-tidemark

# A release holds the services as links to tidemark, which answers to their names.
dist/%/tidemark: FORCE
	CGO_ENABLED=0 GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) GOWORK=off go build -trimpath -o dist/$*/ \
		-ldflags '-s -w -X github.com/tidemark-dev/tidemark/libs/service.version=$(VERSION)' ./services/tidemark ./services/autoscale-signaler/cmd/tidemark-true
	for service in $(filter-out tidemark%,$(notdir $(COMMANDS))); do ln -sf tidemark dist/$*/$$service || exit; done

PLATFORMS = $(foreach system,$(SYSTEMS),$(addprefix $(system)-,$(ARCHS)))

dist: $(PLATFORMS:%=dist/%/tidemark) ## Put archives of static binaries, the packaged chart and checksums in dist/; needs Helm
	helm package deploy/helm/tidemark --destination dist --version '$(VERSION)' --app-version '$(VERSION)'
	cd dist && for platform in $(PLATFORMS); do \
		name=tidemark-$(VERSION)-$$platform; \
		rm -rf $$name && cp -R $$platform $$name && cp -R ../LICENSE ../README.md ../docs $$name && \
		mkdir $$name/examples && cp -R ../examples/simulate $$name/examples && \
		tar -czf $$name.tar.gz $$name && rm -r $$name || exit; \
	done
	cd dist && shasum -a 256 $(PLATFORMS:%=tidemark-$(VERSION)-%.tar.gz) tidemark-$(VERSION).tgz > checksums.txt

# The packer is a module of its own, so that its dependencies stay out of the product's.
images: $(ARCHS:%=dist/linux-%/tidemark) ## Build container images into dist/ without Docker; PUSH=REGISTRY/NAME also pushes them
	CGO_ENABLED=0 GOWORK=off go run -C deploy/image -trimpath . -dist "$(CURDIR)/dist" -architectures '$(ARCHS)' -tag '$(VERSION)' -push '$(PUSH)'

generate: ## Write the JSON Schemas and the AsyncAPI document from the Go types
	go run ./schemas/internal/generate
	go test ./libs/config -run Schemas -update

# The tests of these only compute: they read no clock and start no server, so they pass however little CPU they get.
COMPUTING := internal/testbed/cores $(addprefix libs/,cloudmodel cluster config devices placement pools) \
	services/tidemark/diagnose/doctor services/tidemark/simulate services/scheduler-core/scheduling services/headroom-accountant/reporting \
	services/autoscale-signaler/warming services/idle-culler/culling services/idle-culler/pressure
# Otherwise each program that is built with -race sleeps for a second as it exits.
TEST := GORACE=atexit_sleep_ms=0 go test -race -vet=off -timeout 20m

# Go's test cache cannot see the sources of the programs that tests/ runs, hence -count=1.
# Its packages each start a control plane, so they take turns, beside the end-to-end tests, which mostly wait.
# What only computes takes the CPU that those leave. Vet is part of lint.
test: ## Run every test with the race detector, then name any that were skipped
	@mkdir -p bin && rm -f "$(SKIPPED)"
	@export LAB_SKIPPED="$(SKIPPED)"; status=0; \
	computing=$$(go list $(COMPUTING:%=./%/...)) || exit; \
	$(TEST) $$(go list -e ./... | grep -vxF "$$computing") || status=1; \
	{ GOWORK=off nice -n 19 go test -C deploy/image -race -vet=off .; image=$$?; nice -n 19 env $(TEST) $$computing && exit $$image; } & spare=$$!; \
	LAB_UPPER_PORTS=1 $(TEST) -count=1 ./tests/e2e & e2e=$$!; \
	$(TEST) -count=1 -p 1 $$(go list ./tests/... | grep -v '/e2e$$') || status=1; \
	wait $$e2e || status=1; \
	wait $$spare || status=1; \
	if [ -s "$(SKIPPED)" ]; then echo "Skipped:"; sed 's/^/  /' "$(SKIPPED)"; \
	else echo "No test was skipped for want of a program."; fi; \
	exit $$status

test-differential: ## Compare verdicts with kube-scheduler on 2,240 cases; SEED=N starts elsewhere
	go test -count=1 -timeout 30m -v ./tests/differential -cases 2240 -claims 0 -seed $(or $(SEED),0)

test-claims: ## Compare verdicts and allocations with kube-scheduler on 552 cases with resource claims; SEED=N starts elsewhere
	go test -count=1 -timeout 30m -v ./tests/differential -cases 0 -claims 552 -seed $(or $(SEED),0)

test-faults: ## Inject 200 faults under load and time failovers; FAULTS=N and SEED=N change them
	go test -count=1 -timeout 0 -v ./tests/faults -faults $(or $(FAULTS),200) -seed $(or $(SEED),1)

test-schedules: ## Play 100,000 seeded schedules of faults on the pure cores; SCHEDULES=N and SEED=N change them
	go test -count=1 -timeout 0 -v ./internal/testbed/cores -run Schedules -schedules $(or $(SCHEDULES),100000) -seed $(or $(SEED),0)
	go test -count=1 -timeout 0 ./internal/testbed/cores -run ClaimsSurviveFaults -claim-histories 3000
	go test -count=1 -timeout 0 ./internal/testbed/cores -seeds 200 -model-histories 100

test-upgrade: ## Build the last release, and check that its scheduler-core binds no member of a gang
	go test -count=1 -timeout 30m -v ./tests/e2e -run TestTheReleasedCore -upgrade

test-outages: ## Silence each client's connections and take CAPACITY away, with the real timeouts, in about five minutes
	go test -count=1 -timeout 20m -v ./tests/faults -run TestOutage -outages

test-churn: ## Run the same load for 20 minutes, and check that nothing grows
	go test -count=1 -timeout 0 -v ./tests/faults -run Churn -churn 20m

# Go fuzzes one test at a time.
fuzz: ## Fuzz each parser for a minute; FUZZTIME=10m changes that, and FUZZ=CSV selects tests
	@grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' libs services | sort | grep ':.*$(FUZZ)' | { \
		status=2; \
		while IFS=': ' read -r file _ name; do \
			echo "$$name"; status=0; \
			go test "./$${file%/*}" -run '^$$' -fuzz "^$$name\$$" -fuzztime $(or $(FUZZTIME),1m) -fuzzminimizetime 100x || exit; \
		done; exit $$status; }

test-release: dist images ## Schedule with the archive, the image's binary and `go install` of HEAD, outside the checkout
	go test -count=1 -timeout 30m -v ./tests/release -dist "$(CURDIR)/dist" -version '$(VERSION)'

# The release that the upgrade starts from.
RELEASED := eb2465e
NODE     := $(CURDIR)/bin/containers
ARCH      = $(shell go env GOARCH)

test-containers: ## Run the chart and the image on a real kubelet; needs Linux, root, micromamba and a container runtime
	@go test -count=1 -v ./tests/containers -needs
	$(MAKE) images $(NODE)/$(RELEASED)/dist/tidemark-$(RELEASED)-image-$(ARCH).tar ARCHS=$(ARCH) PUSH=
	CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o $(NODE)/nats-server github.com/nats-io/nats-server/v2
	go test -count=1 -timeout 60m -v ./tests/containers -dist "$(CURDIR)/dist" -version '$(VERSION)' \
		-released $(NODE)/$(RELEASED) -nats $(NODE)/nats-server $(ARGS)

$(NODE)/$(RELEASED)/dist/%.tar:
	mkdir -p $(NODE)/$(RELEASED) && git archive $(RELEASED) | tar -x -C $(NODE)/$(RELEASED)
	$(MAKE) -C $(NODE)/$(RELEASED) images VERSION=$(RELEASED) ARCHS=$(ARCH) PUSH=

test-traces: bin/lab/jaeger ## Read a pod's trace back from a real Jaeger, which the first run builds
	go test -count=1 -v ./tests/e2e -run TestJaeger -jaeger "$(CURDIR)/bin/lab/jaeger"

# Jaeger is large and needs no speed here, so it is not optimised.
bin/lab/jaeger: tests/tools/jaeger/go.mod
	GOWORK=off go build -C tests/tools/jaeger -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' \
		-o "$(CURDIR)/$@" github.com/jaegertracing/jaeger/cmd/jaeger

OLDEST := 1.30.3
NEWEST := $(shell sed -n 's|.*k8s.io/kubernetes v\([0-9.]*\).*|\1|p' tests/tools/kubernetes/go.mod)

# test-on runs tests with the programs of one release.
test-on = LAB_KUBERNETES=$(1) KUBEBUILDER_ASSETS="$(CURDIR)/bin/lab/kubernetes-$(1)/bin" CI=true go test -count=1 -p 1 -timeout 40m

test-versions: test-oldest test-newest ## Run the end-to-end and chart tests on the oldest and the newest Kubernetes; needs micromamba

test-oldest: bin/lab/kubernetes-$(OLDEST)/bin/kube-apiserver
	$(call test-on,$(OLDEST)) ./tests/e2e ./tests/chart $(ARGS)

test-newest: bin/lab/kubernetes-$(NEWEST)/bin/etcd
	$(call test-on,$(NEWEST)) ./tests/e2e ./tests/chart $(ARGS)
	$(call test-on,$(NEWEST)) ./tests/differential -cases 1120 -claims 552 $(ARGS)

bin/lab/kubernetes-$(OLDEST)/bin/kube-apiserver:
	micromamba create --yes --quiet --prefix "$(CURDIR)/bin/lab/kubernetes-$(OLDEST)" --override-channels --channel conda-forge kubernetes-server=$(OLDEST)

# No package has this release. It is built unoptimised, which is much quicker, with the etcd that it requires.
bin/lab/kubernetes-$(NEWEST)/bin/etcd: tests/tools/kubernetes/go.mod
	GOWORK=off go build -C tests/tools/kubernetes -gcflags='all=-N -l -dwarf=false' -o "$(CURDIR)/$(@D)/" \
		-ldflags='-s -w -X k8s.io/component-base/version.gitVersion=v$(NEWEST)' tool
	mv $(@D)/server $@

bench: ## Measure against kube-scheduler and a bare binder, then the pure cores; ARGS=-h lists options
	go build -o bin/lab/ ./tests/bench
	@bin/lab/bench $(ARGS)
	go test ./tests/bench -run '^$$' -bench . -cpu 1

bench-gangs: bin/lab/vc-scheduler ## Measure gangs against single pods and Volcano, which the first run builds
	go build -o bin/lab/ ./tests/bench
	@bin/lab/bench -only gangs,hopeless $(ARGS)
	go test ./tests/bench -run '^$$' -bench Gang -cpu 1

bench-packing: ## Fill a cluster from the GPU trace in TRACE=DIR, beside other ways of choosing nodes; ARGS=-h lists options
	go run ./tests/replay -trace '$(TRACE)' $(ARGS)

bench-forecast: ## Simulate the forecast beside fixed buffers, in about five minutes; SEEDS=1,2 picks others
	go test ./services/tidemark/simulate/world -run CompareTheForecast -v -timeout 1h -forecast-seeds $${SEEDS:-9101,9102,9103}

bench-claims: ## Measure pods with resource claims against kube-scheduler, and what a costly claim does to others
	go build -o bin/lab/ ./tests/bench
	@bin/lab/bench -only claims,costly-claims $(ARGS)

bin/lab/vc-scheduler: tests/tools/volcano/go.mod
	GOWORK=off go build -C tests/tools/volcano -o "$(CURDIR)/$@" volcano.sh/volcano/cmd/scheduler

# mypy needs the libraries that the package builds on. The folder is named after its packages, so that a change installs them anew.
PYTHON_LINTERS := ruff=0.16.9 mypy=2.3.0 jupyterhub-base=5.4.3 jupyter_server=2.21.1
PYTHON_PREFIX  := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tidemark/python-linters-$(firstword $(shell echo '$(PYTHON_LINTERS)' | cksum))

$(PYTHON_PREFIX)/installed:
	micromamba create --yes --quiet --prefix "$(@D)" --override-channels --channel conda-forge $(PYTHON_LINTERS)
	touch "$@"

lint-python: $(PYTHON_PREFIX)/installed ## Run ruff and mypy; needs micromamba
	"$(PYTHON_PREFIX)/bin/ruff" check --no-cache --config deploy/jupyter/pyproject.toml deploy/jupyter tests/jupyter
	"$(PYTHON_PREFIX)/bin/ruff" format --check --no-cache --config deploy/jupyter/pyproject.toml deploy/jupyter tests/jupyter
	cd deploy/jupyter && "$(PYTHON_PREFIX)/bin/mypy" --cache-dir "$(PYTHON_PREFIX)/mypy-cache"

lint: lint-python ## Run go vet and golangci-lint, lint the Python, and type-check the JavaScript
	go vet $(MODULES)
	golangci-lint run $(MODULES)
	cd deploy/image && GOWORK=off go vet . && GOWORK=off golangci-lint run .
	cd examples/consumers/waits && npm ci --ignore-scripts --prefer-offline --no-audit --no-fund && npm run lint
	examples/consumers/waits/node_modules/.bin/tsc --project services/console
	examples/consumers/waits/node_modules/.bin/tsc --project deploy/jupyter

demo: build ## Play the stories on a local control plane; STORY=N plays one, AUTOSCALER=karpenter or both changes the model, KEEP=1 stays up
	go build -o bin/lab/ ./tests/demo
	@bin/lab/demo $(if $(STORY),-story $(STORY)) $(if $(AUTOSCALER),-autoscaler $(AUTOSCALER)) $(if $(filter-out 0,$(KEEP)),-keep)
