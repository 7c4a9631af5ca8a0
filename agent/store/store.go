// Package store keeps an agent's lasting state in one bbolt file.
package store

import (
	"errors"
	"fmt"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// Version is the format of the file and of every record in it.
const Version = 1

// ErrLocked means that another process has the file open.
var ErrLocked = errors.New("the state file is in use")

// DB is an open state file. Its lock is what keeps a second agent off the same home.
type DB struct{ bolt *bolt.DB }

// Open opens or creates the state file.
func Open(path string) (*DB, error) {
	file, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Millisecond, FreelistType: bolt.FreelistMapType})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, ErrLocked
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	db := &DB{file}
	if err := db.checkVersion(); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), file.Close())
	}
	return db, nil
}

func (db *DB) checkVersion() error {
	meta := NewTable[int](db, "meta")
	version, found, err := meta.Get("version")
	switch {
	case err != nil:
		return err
	case !found:
		return meta.Put("version", Version)
	case version > Version:
		return fmt.Errorf("it has format %d and this Zing reads up to %d; install a newer Zing", version, Version)
	}
	return nil
}

// Close releases the file and its lock.
func (db *DB) Close() error { return db.bolt.Close() }
