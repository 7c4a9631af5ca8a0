GO ?= go
LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

.PHONY: build desktop demo test test-desktop bench-desktop test-network lint bench clean

build:
	CGO_ENABLED=0 $(GO) build -o bin/zing ./cmd/zing

# zing-desktop starts the zing beside it.
desktop: build
	.ci/install desktop
	CGO_ENABLED=1 $(GO) build -o bin/zing-desktop ./cmd/zing-desktop

demo: build
	.ci/install demo
	docs/demo.sh "$(VIDEO)"

# Under Fyne's ci tag, zing-desktop compiles without OpenGL or X11.
# Packages take turns, because guests run at idle priority and would starve beside another package's work.
test:
	.ci/install test
	CGO_ENABLED=1 $(GO) test -race -tags ci -p 1 -timeout 12m ./...

test-desktop: desktop
	.ci/install test_desktop
	CGO_ENABLED=0 $(GO) test -count 1 -tags live ./ui/desktop/live

bench-desktop: desktop
	.ci/install test_desktop
	CGO_ENABLED=0 $(GO) test -tags live -run '^$$' -bench . -benchtime 1x ./ui/desktop/live

# These two make network namespaces, so they need root.
test-network:
	.ci/install bench
	CGO_ENABLED=0 $(GO) test -count 1 -tags lab -parallel 4 ./agent/network/lab

bench: build
	.ci/install bench
	CGO_ENABLED=0 $(GO) build -o bin/zing-bench ./cmd/zing-bench
	bin/zing-bench -chart docs/performance.svg
	CGO_ENABLED=0 $(GO) test -tags lab -run '^$$' -bench . -benchtime 1x -timeout 30m ./agent/network/lab

# With -race, the linters reuse the packages that the tests have compiled.
lint: bin/golangci-lint
	CGO_ENABLED=1 $(GO) vet -race -tags ci,live,lab ./...
	CGO_ENABLED=1 GOFLAGS="$$($(GO) env GOFLAGS) -race" bin/golangci-lint run --build-tags ci,live,lab ./...

bin/golangci-lint:
	GOBIN=$(CURDIR)/bin $(GO) install $(LINT)

clean:
	rm -rf bin
