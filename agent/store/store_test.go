package store

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func mustOpen(t *testing.T, path string) *DB {
	t.Helper()
	db, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

func TestRecordsLastAndKeepTheirOrder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	db := mustOpen(t, path)
	table := NewTable[string](db, "names")
	if err := errors.Join(table.PutAll(map[string]string{"a/2": "two\xff", "a/1": "one", "b/1": "gone", "c": "kept"}), table.DeleteAll("b/"), db.Close()); err != nil {
		t.Fatal(err)
	}
	var got []string
	err := NewTable[string](mustOpen(t, path), "names").Each("", func(_, name string) error {
		got = append(got, name)
		return nil
	})
	if want := []string{"one", "two\xff", "kept"}; err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q (%v)", got, want, err)
	}
}

func TestSecondOpenIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	mustOpen(t, path)
	if _, err := Open(path); !errors.Is(err, ErrLocked) {
		t.Fatalf("error is %v", err)
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	db := mustOpen(t, path)
	if err := errors.Join(NewTable[int](db, "meta").Put("version", Version+1), db.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), "install a newer Zing") {
		t.Fatalf("error is %v", err)
	}
}
