package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	nt "zing/agent/network/networktest"
	"zing/agent/store"
)

// TestStoredFormats opens the homes that earlier releases wrote (see testdata/stored/make.sh).
func TestStoredFormats(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for _, archive := range matching(t, "testdata/stored/v*.tar.gz") {
		dir := t.TempDir()
		open := exec.Command("unshare", "-rmnpf", "--mount-proc", "--kill-child", "timeout", "200", "sh", "testdata/stored/open.sh", archive, dir)
		open.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
		if output, err := open.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", archive, err, output)
		}
		for _, path := range matching(t, filepath.Join(dir, "then", "*.json")) {
			then, now := readJSON(t, path), readJSON(t, filepath.Join(dir, "now", filepath.Base(path)))
			if !keeps(now, then) {
				t.Errorf("%s: %s said\n%v\nand now says\n%v", archive, filepath.Base(path), then, now)
			}
		}
		checkBan(t, filepath.Join(dir, "state.db"))
	}
}

// checkBan reads the table, because no command shows a ban that has run out.
func checkBan(t *testing.T, path string) {
	db, err := store.Open(path)
	nt.Must(t, err)
	defer db.Close()
	var ends []time.Time
	nt.Must(t, store.NewTable[time.Time](db, "bans").Each("", func(_ string, end time.Time) error {
		ends = append(ends, end)
		return nil
	}))
	if len(ends) != 1 || ends[0].IsZero() {
		t.Errorf("the bans end at %v; want one", ends)
	}
}

func matching(t *testing.T, pattern string) []string {
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return paths
}

func readJSON(t *testing.T, path string) (value any) {
	data, err := os.ReadFile(path)
	nt.Must(t, err)
	nt.Must(t, json.Unmarshal(data, &value))
	return value
}

// keeps says whether a JSON value is an earlier one, with or without further fields.
func keeps(now, then any) bool {
	switch then := then.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range then {
			if !keeps(fields[name], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := now.([]any)
		for i := range min(len(items), len(then)) {
			if !keeps(items[i], then[i]) {
				return false
			}
		}
		return len(items) == len(then)
	}
	return reflect.DeepEqual(now, then)
}
