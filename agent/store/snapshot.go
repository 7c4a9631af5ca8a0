package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"zing/agent/wire"
)

var errMissing = errors.New("missing")

// snapshot is what could be read of a file.
type snapshot struct {
	path string
	// tables holds only those that are whole.
	tables tables
	// damage is nil if bbolt can open the file and every table is whole.
	damage error
	// broken names the tables that aren't whole. It is nil if the list of tables can't be read.
	broken map[string]bool
	// checksummed is false if Zing 0.1 wrote last.
	checksummed bool
	// stale means that the last write may be missing.
	stale bool
}

// readSnapshot fails only for a file that must be left alone.
func readSnapshot(path string, validators []Validator) (*snapshot, error) {
	s := &snapshot{path: path, tables: tables{}}
	content, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		s.damage = errMissing
		return s, nil
	} else if err != nil {
		return nil, err
	}
	defer content.Close()
	info, err := content.Stat()
	if err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file; move it away", path)
	}
	pages, err := newPageReader(content, info.Size())
	if s.damage = err; err != nil {
		return s, nil
	}
	// Opened read-only, bbolt reads no more than the meta pages.
	if db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: time.Millisecond}); err == nil {
		defer db.Close()
	} else if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, ErrLocked
	}
	// A writer may have moved on before it let go of the file.
	if info, err = content.Stat(); err == nil {
		pages, err = newPageReader(content, info.Size())
	}
	if err != nil {
		return nil, err
	}
	s.read(pages, validators)
	if version := s.version(); version > Version {
		return nil, fmt.Errorf("it has format %d and this Zing reads up to %d; install a newer Zing", version, Version)
	}
	return s, nil
}

func (s *snapshot) read(pages *pageReader, validators []Validator) {
	const bucketFlag = 1
	var buckets []record
	listed := pages.walk(pages.page(pages.meta.Root), bucketFlag, &buckets)
	broken, sums := map[string]bool{}, map[string]uint64{}
	for _, b := range buckets {
		records, sum, ok := pages.bucket(b.value)
		if name := string(b.key); !ok {
			broken[name] = true
		} else if name != reserveTable {
			s.tables[name], sums[name] = records, sum
		}
	}
	// What is left of the meta table's sum is the id of the last transaction that wrote checksums.
	checksummedAt := sums[metaTable] - checksum(metaTable, s.tables[metaTable]...)
	s.checksummed, s.stale = checksummedAt == pages.meta.TxID, pages.stale
	for name, records := range s.tables {
		var whole bool
		switch {
		case name == metaTable:
			whole = (sums[name] == 0 || checksummedAt <= pages.meta.TxID) && s.version() > 0
		case s.checksummed:
			whole = sums[name] == checksum(name, records...)
		default:
			whole = !slices.ContainsFunc(records, func(r record) bool { return !valid(name, r, validators) })
		}
		if !whole {
			broken[name] = true
			delete(s.tables, name)
		}
	}
	if listed && (s.tables[metaTable] != nil || broken[metaTable]) {
		s.broken = broken
	}
	switch {
	case pages.truncated():
		s.damage = errTruncated
	case s.broken == nil || len(broken) > 0 || s.stale || !pages.freelistOK():
		s.damage = errGarbled
	}
}

func valid(table string, r record, validators []Validator) bool {
	return wire.Wellformed(r.value) && !slices.ContainsFunc(validators, func(valid Validator) bool { return !valid(table, string(r.key), r.value) })
}

// version is 0 if the file states none.
func (s *snapshot) version() (version int) {
	for _, r := range s.tables[metaTable] {
		if string(r.key) == versionKey {
			version, _ = wire.Unmarshal[int](r.value)
		}
	}
	return version
}

// table returns a table's records, and whether they are known to be all of them.
func (s *snapshot) table(name string) ([]record, bool) {
	records, present := s.tables[name]
	// With any table broken, a missing one may be that one under a garbled name.
	return records, present || s.broken != nil && len(s.broken) == 0
}
