// Package chunks caches pieces of files by their content, across jobs and restarts.
package chunks

import (
	"container/list"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

const (
	// blockSize is what a file takes on disk at least.
	blockSize = 4 << 10
	// touchEvery is how exact the order of use is after a restart.
	touchEvery = time.Hour
	// Trailer is the room that Get needs after a chunk, for its checksum.
	Trailer = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Key names a chunk.
type Key [sha256.Size]byte

// KeyOf keeps each submitter's chunks apart, so that knowing a sum gets nobody another's content.
func KeyOf(submitter string, sum [sha256.Size]byte) Key {
	return sha256.Sum256(append(sum[:], submitter...))
}

// Cache drops the least recently used chunks first. It is safe for concurrent use.
type Cache struct {
	dir   string
	quota func() int64
	scan  sync.Once

	mu    sync.Mutex
	index map[Key]*list.Element
	// order holds *stored, the oldest first.
	order list.List
	size  int64
}

type stored struct {
	key     Key
	size    int64
	touched time.Time
}

// New keeps a cache in a folder of its own, within a quota of bytes that is asked anew each time.
func New(dir string, quota func() int64) *Cache {
	return &Cache{dir: dir, quota: quota, index: map[Key]*list.Element{}}
}

func (c *Cache) path(key Key) string { return filepath.Join(c.dir, hex.EncodeToString(key[:])) }

func onDisk(size int64) int64 { return (size + blockSize - 1) / blockSize * blockSize }

func (c *Cache) lock() {
	c.scan.Do(func() {
		entries, _ := os.ReadDir(c.dir) // There may be none yet.
		var found []*stored
		for _, entry := range entries {
			name, _ := hex.DecodeString(entry.Name())
			if info, err := entry.Info(); err == nil && len(name) == len(Key{}) {
				found = append(found, &stored{Key(name), onDisk(info.Size()), info.ModTime()})
			} else {
				_ = os.Remove(filepath.Join(c.dir, entry.Name())) // A crash left it half written.
			}
		}
		slices.SortFunc(found, func(a, b *stored) int { return a.touched.Compare(b.touched) })
		for _, chunk := range found {
			c.index[chunk.key], c.size = c.order.PushBack(chunk), c.size+chunk.size
		}
	})
	c.mu.Lock()
}

// Quota is the most bytes that the cache holds.
func (c *Cache) Quota() int64 { return c.quota() }

// Size is the bytes on disk.
func (c *Cache) Size() int64 {
	c.lock()
	defer c.mu.Unlock()
	return c.size
}

// Has reports whether a chunk is there, and counts as a use of it.
func (c *Cache) Has(key Key) bool {
	c.lock()
	defer c.mu.Unlock()
	element := c.index[key]
	if element == nil {
		return false
	}
	c.order.MoveToBack(element)
	if chunk, now := element.Value.(*stored), time.Now(); now.Sub(chunk.touched) > touchEvery {
		chunk.touched = now
		_ = os.Chtimes(c.path(key), now, now) // Only the order after a restart depends on it.
	}
	return true
}

// Get reads a chunk of a known size into a buffer with room for a Trailer. It drops a damaged one.
func (c *Cache) Get(key Key, size int, buffer []byte) bool {
	if !c.Has(key) {
		return false
	}
	file, err := os.Open(c.path(key))
	if err == nil {
		_, err = io.ReadFull(file, buffer[:size+Trailer])
		file.Close()
	}
	if err == nil && checksum(key, buffer[:size]) == binary.LittleEndian.Uint32(buffer[size:]) {
		return true
	}
	c.lock()
	defer c.mu.Unlock()
	c.drop(c.index[key])
	return false
}

// checksum guards against damage, and is many times quicker than the sum that the chunk had to match on arrival.
func checksum(key Key, data []byte) uint32 {
	return crc32.Update(crc32.Checksum(key[:], castagnoli), castagnoli, data)
}

// Put stores a chunk if it can.
func (c *Cache) Put(key Key, data []byte) {
	size, quota := onDisk(int64(len(data)+Trailer)), c.quota()
	if c.Has(key) || size > quota || c.write(key, data) != nil {
		return
	}
	c.lock()
	defer c.mu.Unlock()
	if c.index[key] == nil {
		c.index[key], c.size = c.order.PushBack(&stored{key, size, time.Now()}), c.size+size
	}
	for c.size > quota {
		c.drop(c.order.Front())
	}
}

func (c *Cache) write(key Key, data []byte) error {
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(c.dir, "new")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	err = errors.Join(err, binary.Write(file, binary.LittleEndian, checksum(key, data)), file.Close())
	if err == nil {
		err = os.Rename(file.Name(), c.path(key))
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

func (c *Cache) drop(element *list.Element) {
	if element != nil {
		chunk := c.order.Remove(element).(*stored)
		delete(c.index, chunk.key)
		c.size -= chunk.size
		_ = os.Remove(c.path(chunk.key)) // It may be gone already.
	}
}
