package chunks

import (
	"bytes"
	"crypto/sha256"
	"os"
	"testing"
)

func TestCache(t *testing.T) {
	dir, quota := t.TempDir(), func() int64 { return 2 * blockSize }
	cache := New(dir, quota)
	key := func(text string) Key { return KeyOf("a", sha256.Sum256([]byte(text))) }
	holds := func(key Key, text string) bool {
		buffer := make([]byte, len(text)+Trailer)
		return cache.Get(key, len(text), buffer) && bytes.HasPrefix(buffer, []byte(text))
	}
	cache.Put(key("one"), []byte("one"))
	cache.Put(key("two"), []byte("two"))
	cache.Has(key("one"))
	cache.Put(key("six"), []byte("six"))
	if cache = New(dir, quota); !holds(key("one"), "one") || holds(key("two"), "two") || cache.Size() != quota() {
		t.Error("after a restart it should hold the two that were used last")
	}
	if holds(KeyOf("b", sha256.Sum256([]byte("one"))), "one") {
		t.Error("one submitter got another's chunk")
	}
	stored, _ := os.ReadFile(cache.path(key("six")))
	if err := os.WriteFile(cache.path(key("six")), append([]byte("s1x"), stored[3:]...), 0o600); err != nil {
		t.Fatal(err)
	}
	if holds(key("six"), "s1x") || cache.Has(key("six")) {
		t.Error("a damaged chunk was kept")
	}
}
