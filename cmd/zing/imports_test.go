package main

import (
	"os/exec"
	"strings"
	"testing"
)

// boundaries say what the packages under a path must not depend on, even through others.
var boundaries = []struct {
	under     string
	forbidden []string
	why       string
}{
	{"zing/descriptors", []string{"zing/formats", "zing/gridlet", "zing/agent", "zing/ui"}, "descriptors know nothing of jobs or peers"},
	{"zing/formats", []string{"zing/gridlet", "zing/agent", "zing/ui"}, "formats know nothing of apps or peers"},
	{"zing/gridlet", []string{"zing/agent", "zing/ui", "github.com/libp2p", "go.etcd.io/bbolt"}, "jobs are planned with no network and no stored state"},
	{"zing/gridlet/schedule", []string{"zing/descriptors", "zing/formats", "net"}, "the scheduler is a pure state machine"},
	{"zing/agent", []string{"zing/ui", "github.com/spf13/cobra"}, "the agent has no user interface"},
	{"zing/agent/api", []string{"github.com/libp2p", "go.etcd.io/bbolt"}, "clients link the API, and must not get the agent with it"},
	{"zing/cmd/zing", []string{"fyne.io"}, "the command starts quickly, and with no display"},
	{"zing/ui", []string{"github.com/libp2p", "github.com/ipfs", "go.etcd.io/bbolt"}, "user interfaces are clients of the local API"},
}

// leaves import nothing of Zing, so every layer may use them.
var leaves = map[string]bool{"zing/gridlet/wake": true, "zing/gridlet/outputs": true}

func within(pkg, path string) bool { return pkg == path || strings.HasPrefix(pkg, path+"/") }

func TestImportBoundaries(t *testing.T) {
	listing, err := exec.Command("go", "list", "-tags", "ci", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "zing/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, boundary := range boundaries {
		checked := 0
		for line := range strings.Lines(string(listing)) {
			packages := strings.Fields(line)
			if !within(packages[0], boundary.under) {
				continue
			}
			checked++
			for _, forbidden := range boundary.forbidden {
				for _, dependency := range packages[1:] {
					if within(dependency, forbidden) && !leaves[dependency] || leaves[packages[0]] && within(dependency, "zing") {
						t.Errorf("%s depends on %s, but %s", packages[0], dependency, boundary.why)
						break
					}
				}
			}
		}
		if checked == 0 {
			t.Errorf("no package is under %s", boundary.under)
		}
	}
}
