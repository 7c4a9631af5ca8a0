GO ?= go
LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

.PHONY: build demo test test-network lint bench clean

build:
	CGO_ENABLED=0 $(GO) build -o bin/zing ./cmd/zing

demo: build
	.ci/install demo
	docs/demo.sh "$(VIDEO)"

test:
	.ci/install test
	CGO_ENABLED=1 $(GO) test -race -timeout 12m ./...

# With -race, the linters reuse the packages that the tests have compiled.
lint: bin/golangci-lint
	CGO_ENABLED=1 $(GO) vet -race ./...
	CGO_ENABLED=1 GOFLAGS="$$($(GO) env GOFLAGS) -race" bin/golangci-lint run ./...

bin/golangci-lint:
	GOBIN=$(CURDIR)/bin $(GO) install $(LINT)

clean:
	rm -rf bin
