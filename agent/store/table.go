package store

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	bolt "go.etcd.io/bbolt"

	"zing/agent/wire"
)

// Table holds records of one type by key. Field names are part of the stored format.
// Every write is on disk when it returns.
type Table[T any] struct {
	db     *bolt.DB
	bucket []byte
}

// NewTable names a table, which exists from its first write.
func NewTable[T any](db *DB, name string) Table[T] { return Table[T]{db.bolt, []byte(name)} }

// Get returns a record and whether there is one.
func (t Table[T]) Get(key string) (record T, found bool, err error) {
	err = t.view(func(bucket *bolt.Bucket) error {
		data := bucket.Get([]byte(key))
		if found = data != nil; found {
			record, err = t.decode(key, data)
		}
		return err
	})
	return record, found, err
}

// Put writes one record.
func (t Table[T]) Put(key string, record T) error { return t.PutAll(map[string]T{key: record}) }

// PutAll writes all the records or none.
func (t Table[T]) PutAll(records map[string]T) error {
	return t.update(func(bucket *bolt.Bucket) error {
		for _, key := range slices.Sorted(maps.Keys(records)) {
			data, err := wire.Marshal(records[key])
			if err != nil {
				return err
			}
			if err := bucket.Put([]byte(key), data); err != nil {
				return err
			}
		}
		return nil
	})
}

// Each visits, in key order, the records whose keys start with prefix. visit must not write to the store.
func (t Table[T]) Each(prefix string, visit func(key string, record T) error) error {
	return t.view(func(bucket *bolt.Bucket) error {
		cursor := bucket.Cursor()
		for key, data := cursor.Seek([]byte(prefix)); hasPrefix(key, prefix); key, data = cursor.Next() {
			record, err := t.decode(string(key), data)
			if err != nil {
				return err
			}
			if err := visit(string(key), record); err != nil {
				return err
			}
		}
		return nil
	})
}

// Keys visits every key in order, and reads no record.
func (t Table[T]) Keys(visit func(key string)) error {
	return t.view(func(bucket *bolt.Bucket) error {
		return bucket.ForEach(func(key, _ []byte) error {
			visit(string(key))
			return nil
		})
	})
}

// Delete removes one record, if it is there.
func (t Table[T]) Delete(key string) error {
	return t.update(func(bucket *bolt.Bucket) error { return bucket.Delete([]byte(key)) })
}

// DeleteAll removes the records whose keys start with prefix.
func (t Table[T]) DeleteAll(prefix string) error {
	return t.update(func(bucket *bolt.Bucket) error {
		var keys [][]byte
		cursor := bucket.Cursor()
		for key, _ := cursor.Seek([]byte(prefix)); hasPrefix(key, prefix); key, _ = cursor.Next() {
			keys = append(keys, key)
		}
		for _, key := range keys {
			if err := bucket.Delete(key); err != nil {
				return err
			}
		}
		return nil
	})
}

func hasPrefix(key []byte, prefix string) bool {
	return key != nil && bytes.HasPrefix(key, []byte(prefix))
}

func (t Table[T]) decode(key string, data []byte) (T, error) {
	record, err := wire.Unmarshal[T](data)
	if err != nil {
		err = fmt.Errorf("stored record %s/%s: %w", t.bucket, key, err)
	}
	return record, err
}

func (t Table[T]) view(read func(*bolt.Bucket) error) error {
	return t.db.View(func(tx *bolt.Tx) error {
		if bucket := tx.Bucket(t.bucket); bucket != nil {
			return read(bucket)
		}
		return nil
	})
}

func (t Table[T]) update(write func(*bolt.Bucket) error) error {
	err := t.db.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(t.bucket)
		if err != nil {
			return err
		}
		return write(bucket)
	})
	if err == nil {
		keepReserve(t.db)
	}
	return err
}
