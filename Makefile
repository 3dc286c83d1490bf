MODULES  := ./... ./tests/...
COMMANDS := ./services/tidemark $(addprefix ./,$(wildcard services/*/cmd/*))
SKIPPED  := $(CURDIR)/bin/skipped-tests

.PHONY: help build test test-differential bench lint demo

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the CLI and every service into bin/
	go build -o bin/ $(COMMANDS)

# Go's test cache cannot see the sources of the programs that tests/ runs, hence -count=1.
test: ## Run every test with the race detector, then name any that were skipped
	@mkdir -p bin && rm -f "$(SKIPPED)"
	@LAB_SKIPPED="$(SKIPPED)" go test -race -count=1 -timeout 20m $(MODULES); status=$$?; \
	if [ -s "$(SKIPPED)" ]; then echo "Skipped:"; sed 's/^/  /' "$(SKIPPED)"; \
	else echo "No test was skipped for want of a program."; fi; \
	exit $$status

test-differential: ## Compare verdicts with kube-scheduler on 2,240 cases; SEED=N starts elsewhere
	go test -count=1 -timeout 30m -v ./tests/differential -cases 2240 -seed $(or $(SEED),0)

bench: ## Measure against kube-scheduler and a bare binder, then the pure cores; ARGS=-h lists options
	go build -o bin/lab/ ./tests/bench
	@bin/lab/bench $(ARGS)
	go test ./tests/bench -run '^$$' -bench . -cpu 1

lint: ## Run go vet and golangci-lint
	go vet $(MODULES)
	golangci-lint run $(MODULES)

demo: build ## Play the stories on a local control plane; KEEP=1 stays up afterwards
	go build -o bin/lab/ ./tests/demo
	@bin/lab/demo $(if $(filter-out 0,$(KEEP)),-keep)
