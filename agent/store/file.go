package store

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"zing/agent/wire"
)

const (
	// reserve is the least free space, in bytes, that a file keeps within itself.
	reserve      = 128 << 10
	reserveTable = "reserve"
)

type record struct{ key, value []byte }

// tables holds each table's records in key order.
type tables map[string][]record

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum is a sum over records, so a write updates it without reading the whole table.
func checksum(table string, records ...record) (sum uint64) {
	seed := crc32.Checksum([]byte(table), castagnoli)
	for _, r := range records {
		ofKey := crc32.Update(seed, castagnoli, r.key)
		sum += uint64(ofKey)<<32 | uint64(crc32.Update(ofKey, castagnoli, r.value))
	}
	return sum
}

// file is one bbolt file. Each bucket's sequence number holds its table's checksum.
//
// That of the meta table has the id of the last transaction added. Zing 0.1 updates none of
// them, so this shows whether it has written to the file since.
type file struct {
	bolt *bolt.DB
	// size is the length at opening. bbolt never shrinks a file.
	size int64
}

func openFile(path string) (*file, error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Millisecond, FreelistType: bolt.FreelistMapType})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, ErrLocked
	} else if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &file{db, info.Size()}, nil
}

// create replaces a file by one with these tables. If keepAs is set, the old one gets that name.
func create(path string, content tables, keepAs string) error {
	temporary := path + ".new"
	if err := removeIfPresent(temporary); err != nil {
		return err
	}
	defer os.Remove(temporary)
	f, err := openFile(temporary)
	if err != nil {
		return err
	}
	f.bolt.NoSync, f.bolt.NoGrowSync = true, true
	err = f.update(func(tx *bolt.Tx) error {
		version, err := wire.Marshal(Version)
		errs := []error{err, putAll(tx, metaTable, record{[]byte(versionKey), version})}
		for name, records := range content {
			errs = append(errs, putAll(tx, name, records...))
		}
		return errors.Join(errs...)
	})
	f.keepReserve()
	if err = errors.Join(err, f.bolt.Sync(), f.bolt.Close()); err == nil && keepAs != "" {
		err = os.Rename(path, keepAs)
	}
	if err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

func removeIfPresent(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// checkSize turns the truncation of an open file, on which bbolt would crash, into an error.
func (f *file) checkSize() error {
	if info, err := os.Stat(f.bolt.Path()); err == nil && info.Size() < f.size {
		return fmt.Errorf("%s has been cut short; restart the agent, which repairs it", f.bolt.Path())
	}
	return nil
}

func (f *file) read(table string, read func(*bolt.Bucket) error) error {
	if err := f.checkSize(); err != nil {
		return err
	}
	return f.bolt.View(func(tx *bolt.Tx) error {
		if b := tx.Bucket([]byte(table)); b != nil {
			return read(b)
		}
		return nil
	})
}

func (f *file) write(table string, change func(*bucket) error) error {
	err := f.update(func(tx *bolt.Tx) error {
		b, err := openBucket(tx, table)
		if err != nil {
			return err
		}
		return change(b)
	})
	if err == nil {
		f.keepReserve()
	}
	return err
}

func (f *file) update(change func(*bolt.Tx) error) error {
	if err := f.checkSize(); err != nil {
		return err
	}
	return f.bolt.Update(func(tx *bolt.Tx) error {
		if err := change(tx); err != nil {
			return err
		}
		meta := tx.Bucket([]byte(metaTable))
		sum := uint64(tx.ID())
		for key, value := range allRecords(meta, "") {
			sum += checksum(metaTable, record{key, value})
		}
		return meta.SetSequence(sum)
	})
}

func (f *file) addChecksums(content tables) error {
	return f.update(func(tx *bolt.Tx) (err error) {
		for name, records := range content {
			err = errors.Join(err, tx.Bucket([]byte(name)).SetSequence(checksum(name, records...)))
		}
		return err
	})
}

// keepReserve writes pages and frees them, for later records to use. So when the disk fills up, the
// jobs that it fails can still be stored as failed, and don't run again after a restart.
func (f *file) keepReserve() {
	if f.bolt.Stats().FreeAlloc >= reserve {
		return
	}
	// Without room for it, the write that came before has still succeeded.
	_ = f.update(func(tx *bolt.Tx) error {
		return putAll(tx, reserveTable, record{[]byte(reserveTable), make([]byte, 2*reserve)})
	})
	_ = f.update(func(tx *bolt.Tx) error { return tx.DeleteBucket([]byte(reserveTable)) })
}

// bucket keeps a table's checksum up to date.
type bucket struct {
	name string
	bolt *bolt.Bucket
}

func openBucket(tx *bolt.Tx, name string) (*bucket, error) {
	b, err := tx.CreateBucketIfNotExists([]byte(name))
	return &bucket{name, b}, err
}

func putAll(tx *bolt.Tx, table string, records ...record) error {
	b, err := openBucket(tx, table)
	if err != nil {
		return err
	}
	return b.put(records...)
}

func (b *bucket) put(records ...record) error {
	for _, r := range records {
		sum := b.sumWithout(r.key) + checksum(b.name, r)
		if err := errors.Join(b.bolt.Put(r.key, r.value), b.bolt.SetSequence(sum)); err != nil {
			return err
		}
	}
	return nil
}

func (b *bucket) delete(keys ...[]byte) error {
	for _, key := range keys {
		if err := errors.Join(b.bolt.SetSequence(b.sumWithout(key)), b.bolt.Delete(key)); err != nil {
			return err
		}
	}
	return nil
}

func (b *bucket) sumWithout(key []byte) uint64 {
	if old := b.bolt.Get(key); old != nil {
		return b.bolt.Sequence() - checksum(b.name, record{key, old})
	}
	return b.bolt.Sequence()
}
