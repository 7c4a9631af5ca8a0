package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"zing/descriptors"
)

func findInManual(t *testing.T, pattern string, atLeast int) [][]string {
	t.Helper()
	manual, err := os.ReadFile("../../docs/descriptors.md")
	if err != nil {
		t.Fatal(err)
	}
	found := regexp.MustCompile(pattern).FindAllStringSubmatch(string(manual), -1)
	if len(found) < atLeast {
		t.Fatalf("the manual has only %d matches for %s", len(found), pattern)
	}
	return found
}

func TestManualsDescriptorsPassTheirTests(t *testing.T) {
	skipIfShort(t)
	dir := t.TempDir()
	byName := map[string]*descriptors.Descriptor{}
	for _, block := range findInManual(t, "(?s)```(yaml|xml)\n(.*?)```", 3) {
		path := filepath.Join(dir, "example."+block[1])
		if err := os.WriteFile(path, []byte(block[2]), 0o600); err != nil {
			t.Fatal(err)
		}
		cmd := exec.CommandContext(t.Context(), "zing", "descriptors", "test", path)
		cmd.Env = append(os.Environ(), "ZING_HOME="+filepath.Join(dir, "home"))
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s\n%s", block[2], out)
		}
		read, _ := descriptors.Open(path).Load()
		if earlier := byName[read.App.Name]; earlier != nil && !reflect.DeepEqual(earlier, read) {
			t.Errorf("the two forms of %s differ", read.App.Name)
		}
		byName[read.App.Name] = read
	}
}

func TestManualsExpressionsHaveTheirValues(t *testing.T) {
	for _, row := range findInManual(t, "(?m)^\\| `([^`]*[ ({][^`]*)` \\| `([^`]+)` \\|", 22) {
		got, err := descriptors.Expr(row[1]).String(nil)
		if strings.HasPrefix(row[2], "[") {
			var words []string
			words, err = descriptors.Template(row[1]).Words(nil)
			got = fmt.Sprintf("%q", words)
		}
		if err != nil || got != row[2] {
			t.Errorf("%s gives %s, %v; the manual says %s", row[1], got, err, row[2])
		}
	}
}
