// Package store keeps an agent's lasting state in a bbolt file, and a second copy of the
// tables that can't be made again. It checks both at each start, and repairs one from the other.
package store

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// Version is the format of the file and of every record in it.
const Version = 1

const (
	metaTable    = "meta"
	versionKey   = "version"
	recoveryKey  = "recovery"
	backupSuffix = ".backup"
)

// ErrLocked means that another process has the file open.
var ErrLocked = errors.New("the state file is in use")

// DB is an open state file. Its lock is what keeps a second agent off the same home.
type DB struct {
	main *file
	// backup is nil if there was no room to make it.
	backup *file
}

// Validator says whether a record is sound. It stands in for the checksums that Zing 0.1 didn't write.
type Validator func(table, key string, value []byte) bool

// Open opens or creates the state file, and repairs it if it is damaged. See [DB.LastRecovery].
func Open(path string, validators ...Validator) (*DB, error) {
	db, err := open(path, validators)
	if err != nil && !errors.Is(err, ErrLocked) {
		err = fmt.Errorf("open %s: %w", path, err)
	}
	return db, err
}

func open(path string, validators []Validator) (*DB, error) {
	// bbolt's own lock can't cover a file's replacement.
	unlock, err := lockedfile.MutexAt(filepath.Join(filepath.Dir(path), ".state.lock")).Lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	main, err := readSnapshot(path, validators)
	if err != nil {
		return nil, err
	}
	backup, err := readSnapshot(path+backupSuffix, validators)
	if err != nil {
		return nil, err
	}
	if main.damage != nil {
		if main, err = repair(main, backup); err != nil {
			return nil, err
		}
	}
	db := &DB{}
	if db.main, err = openFile(path); err != nil {
		return nil, err
	}
	if !main.checksummed {
		// If the disk is full, the file is validated again at the next start.
		_ = db.main.addChecksums(main.tables)
	}
	if db.backup, err = openBackup(main, backup); err != nil {
		slog.Warn("the state has no backup until the next start", "cause", err)
		// One that is out of date would undo later removals.
		if err := removeIfPresent(backup.path); err != nil {
			return nil, errors.Join(err, db.Close())
		}
	}
	return db, nil
}

// openBackup first brings the backup in line with the main file.
func openBackup(main, backup *snapshot) (*file, error) {
	wanted, same := tables{}, backup.damage == nil && backup.checksummed
	for _, table := range backedUp {
		wanted[table.name] = main.tables[table.name]
		same = same && checksum(table.name, main.tables[table.name]...) == checksum(table.name, backup.tables[table.name]...)
	}
	if !same {
		if err := create(backup.path, wanted, ""); err != nil {
			return nil, err
		}
	}
	return openFile(backup.path)
}

// write changes one table. The backup goes first, so that it is never behind.
func (db *DB) write(table string, change func(*bucket) error) error {
	if db.backup != nil && isBackedUp(table) {
		if err := db.backup.write(table, change); err != nil {
			return err
		}
	}
	return db.main.write(table, change)
}

func isBackedUp(name string) bool {
	return slices.ContainsFunc(backedUp, func(table backedUpTable) bool { return table.name == name })
}

// Close releases the files and their locks.
func (db *DB) Close() (err error) {
	if db.backup != nil {
		err = db.backup.bolt.Close()
	}
	return errors.Join(err, db.main.bolt.Close())
}
