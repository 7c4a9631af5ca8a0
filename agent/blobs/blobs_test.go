package blobs

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	blocks "github.com/ipfs/go-block-format"
	"github.com/ipfs/go-cid"

	nt "zing/agent/network/networktest"
	"zing/gridlet"
	"zing/gridlet/outputs"
)

type machine struct {
	*nt.Machine
	*Store
	dir   string
	quota int64
}

func (m *machine) open(t testing.TB) {
	s, err := Open(t.Context(), Config{Dir: m.dir, Node: m.Node, Quota: func() int64 { return m.quota }})
	nt.Must(t, err)
	m.Store = s
	t.Cleanup(func() { _ = s.Close() })
}

func pool(t testing.TB, donors int) (submitter *machine, rest []*machine) {
	nodes, _ := nt.Circle(t, donors+1)
	for _, node := range nodes {
		m := &machine{Machine: node, dir: t.TempDir(), quota: 8 << 30}
		m.open(t)
		rest = append(rest, m)
	}
	return rest[0], rest[1:]
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func write(t testing.TB, contents map[string][]byte) []gridlet.Shared {
	dir := t.TempDir()
	var files []gridlet.Shared
	for name, data := range contents {
		files = append(files, gridlet.Shared{Name: name, Path: filepath.Join(dir, fmt.Sprint(len(files)))})
		nt.Must(t, os.WriteFile(files[len(files)-1].Path, data, 0o600))
	}
	return files
}

func (m *machine) share(t testing.TB, files []gridlet.Shared, donors ...*machine) *Bundle {
	b, err := m.Share(t.Context(), files)
	nt.Must(t, err)
	t.Cleanup(b.Release)
	for _, donor := range donors {
		b.Allow(donor.ID)
	}
	return b
}

func (m *machine) try(t testing.TB, from *machine, b *Bundle) (*Copy, error) {
	c, err := m.Fetch(t.Context(), Want{Root: b.Root(), From: from.ID})
	if err == nil {
		t.Cleanup(c.Release)
	}
	return c, err
}

func (m *machine) mustFetch(t testing.TB, from *machine, b *Bundle, want map[string][]byte) *Copy {
	t.Helper()
	c, err := m.try(t, from, b)
	if err != nil {
		t.Error(err)
		return nil
	}
	for name, data := range want {
		if got, err := os.ReadFile(filepath.Join(c.Dir(), name)); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%q differs: %v", name, err)
		}
	}
	return c
}

func TestFilesArriveAsTheyAre(t *testing.T) {
	t.Parallel()
	submitter, donors := pool(t, 1)
	contents := map[string][]byte{
		"empty": {}, "a/b/c d.txt": []byte("deep"), "a/twin": []byte("deep"), "caf\xe9 100%*": []byte("odd"), "-rf\n": {0},
		"exact": noise(1, blockSize), "over": noise(2, 2*blockSize+1), "zeros": make([]byte, 3*blockSize),
	}
	for i := range 1200 {
		contents[fmt.Sprintf("many/%s%d", strings.Repeat("x", 200), i)] = fmt.Append(nil, i)
	}
	script := write(t, map[string][]byte{"run.sh": []byte("#!/bin/sh\n")})
	nt.Must(t, os.Chmod(script[0].Path, 0o700))
	b := submitter.share(t, append(write(t, contents), script...), donors...)
	c := donors[0].mustFetch(t, submitter, b, contents)
	for name, want := range map[string]fs.FileMode{"run.sh": 0o100, "caf\xe9 100%*": 0} {
		if info, err := os.Stat(filepath.Join(c.Dir(), name)); err != nil || info.Mode()&0o100 != want {
			t.Errorf("mode of %q: %v, %v", name, info, err)
		}
	}
	donors[0].mustFetch(t, submitter, submitter.share(t, nil, donors...), nil)
}

func TestDonorsPassInputsOnAndKeepThem(t *testing.T) {
	t.Parallel()
	submitter, donors := pool(t, 4)
	contents := map[string][]byte{"textures": noise(1, 12*blockSize), "scene": []byte("one")}
	files := write(t, contents)
	b := submitter.share(t, files, donors...)
	var fetches sync.WaitGroup
	for _, donor := range donors {
		fetches.Go(func() { donor.mustFetch(t, submitter, b, contents) })
	}
	fetches.Wait()
	if b.Sent() >= 4*b.layout.size {
		t.Errorf("the submitter sent %d bytes of %d to 4 donors", b.Sent(), b.layout.size)
	}
	b.Release()

	contents["scene"] = []byte("two")
	for _, files := range [][]gridlet.Shared{files, write(t, contents)} {
		again := submitter.share(t, files, donors...)
		if cached := donors[0].holds(again); cached != (again.Root() == b.Root()) {
			t.Errorf("cached is %v", cached)
		}
		donors[0].mustFetch(t, submitter, again, map[string][]byte{"textures": contents["textures"]})
		if again.Sent() > again.layout.size/100 {
			t.Errorf("a later job sent %d bytes", again.Sent())
		}
		again.Release()
	}
}

// holds says whether a whole copy of a bundle is cached here.
func (m *machine) holds(b *Bundle) bool {
	m.cache.mu.Lock()
	defer m.cache.mu.Unlock()
	s := m.cache.entries()[b.layout.root]
	return s != nil && len(s.writer) == 0 && s.verified != nil
}

func TestOnlyLeaseHoldersGetBlocks(t *testing.T) {
	t.Parallel()
	submitter, donors := pool(t, 2)
	holder, snoop := donors[0], donors[1]
	b := submitter.share(t, write(t, map[string][]byte{"secret": noise(1, 4*blockSize)}), holder)
	holder.mustFetch(t, submitter, b, nil)
	if _, err := snoop.try(t, submitter, b); err == nil {
		t.Error("a member without a lease fetched the bundle")
	}
	for _, from := range []*machine{submitter, holder} {
		for _, id := range []cid.Cid{b.layout.root, b.layout.leaves[0].id} {
			nt.Must(t, snoop.Connect(t.Context(), from.ID))
			err := snoop.exchange.get(t.Context(), from.ID, []cid.Cid{id}, time.Minute, func(blocks.Block) error { return nil })
			if !errors.Is(err, errWithheld) {
				t.Errorf("a bare want got %v", err)
			}
		}
	}
	if _, err := holder.try(t, snoop, b); err == nil {
		t.Error("a cached copy was lent to a submitter that only knew its root")
	}
}

func TestResumesAndRepairsAfterARestart(t *testing.T) {
	t.Parallel()
	submitter, donors := pool(t, 1)
	donor, contents := donors[0], map[string][]byte{"data": noise(1, 8*blockSize)}
	b := submitter.share(t, write(t, contents), donor)
	c := donor.mustFetch(t, submitter, b, contents)
	c.Release()
	nt.Must(t, donor.Close())
	nt.Must(t, os.Truncate(filepath.Join(c.Dir(), "data"), 6*blockSize+5))
	before := b.Sent()
	donor.open(t)
	donor.mustFetch(t, submitter, b, contents)
	if sent := b.Sent() - before; sent/blockSize != 2 {
		t.Errorf("sent %d bytes for two lost blocks", sent)
	}
}

func TestQuota(t *testing.T) {
	t.Parallel()
	submitter, donors := pool(t, 1)
	donor := donors[0]
	donor.quota = 5 * blockSize
	bundle := func(seed byte, size int) *Bundle {
		return submitter.share(t, write(t, map[string][]byte{"data": noise(seed, size)}), donor)
	}
	old, used, next := bundle(1, 2*blockSize), bundle(2, 2*blockSize), bundle(3, 2*blockSize)
	donor.mustFetch(t, submitter, old, nil).Release()
	donor.mustFetch(t, submitter, used, nil)
	if _, err := donor.try(t, submitter, bundle(4, 4*blockSize)); err == nil || !strings.Contains(err.Error(), "quota") || !donor.holds(old) {
		t.Errorf("over the quota: %v", err)
	}
	donor.mustFetch(t, submitter, next, nil)
	if donor.holds(old) || !donor.holds(used) || !donor.holds(next) {
		t.Error("the wrong copy was dropped")
	}
}

func TestChangedFileIsNeverTakenForTheOldOne(t *testing.T) {
	t.Parallel()
	submitter, donors := pool(t, 1)
	files := write(t, map[string][]byte{"data": noise(1, 2*blockSize)})
	b := submitter.share(t, files, donors...)
	if stored, _ := os.ReadDir(submitter.digests); len(stored) != 1 || submitter.share(t, files).Root() != b.Root() {
		t.Errorf("%d stored digests, or another root from one", len(stored))
	}
	info, err := os.Stat(files[0].Path)
	nt.Must(t, err)
	nt.Must(t, os.WriteFile(files[0].Path, noise(2, 2*blockSize), 0o600))
	nt.Must(t, os.Chtimes(files[0].Path, time.Time{}, info.ModTime()))
	if _, err := donors[0].try(t, submitter, b); err == nil || !strings.Contains(err.Error(), "changed while") {
		t.Errorf("fetch of a changed file: %v", err)
	}
	if submitter.share(t, files).Root() == b.Root() {
		t.Error("new content of the same size and date has the old root")
	}
}

func TestBadNamesAreRefused(t *testing.T) {
	t.Parallel()
	submitter, _ := pool(t, 1)
	for _, names := range [][]string{{"../up"}, {"/abs"}, {"a/../b"}, {""}, {"."}, {"nul\x00"}, {"a", "a/b"}} {
		contents := map[string][]byte{}
		for _, name := range names {
			contents[name] = []byte("x")
		}
		if _, err := submitter.Share(t.Context(), write(t, contents)); err == nil {
			t.Errorf("shared %q", names)
		}
	}
	if _, err := submitter.Share(t.Context(), []gridlet.Shared{{Name: "dir", Path: t.TempDir()}}); err == nil {
		t.Error("shared a folder as a file")
	}
}

func TestDamagedCopyIsNoticedAndRepaired(t *testing.T) {
	t.Parallel()
	submitter, donors := pool(t, 1)
	contents := map[string][]byte{"a/big": noise(1, blockSize+9), "small": []byte("small")}
	b := submitter.share(t, write(t, contents), donors...)
	for name, damage := range map[string]func(dir string) error{
		"same size and date": func(dir string) error {
			small := filepath.Join(dir, "small")
			before := outputs.Stat(small)
			before.Settle()
			return errors.Join(os.WriteFile(small, []byte("SMALL"), 0o644), os.Chtimes(small, time.Time{}, time.Unix(0, before.Modified)))
		},
		"truncated":     func(dir string) error { return os.Truncate(filepath.Join(dir, "a/big"), 5) },
		"files removed": os.RemoveAll,
		"cache emptied": func(string) error { return os.RemoveAll(donors[0].dir) },
		"strays": func(dir string) error {
			small := filepath.Join(dir, "small")
			return errors.Join(os.Remove(small), os.MkdirAll(filepath.Join(small, "x"), 0o755), os.WriteFile(filepath.Join(dir, "stray"), nil, 0o644))
		},
	} {
		c := donors[0].mustFetch(t, submitter, b, contents)
		nt.Must(t, c.Check())
		nt.Must(t, damage(c.Dir()))
		if c.Check() == nil {
			t.Errorf("%s: not noticed", name)
		}
		c.Release()
		c = donors[0].mustFetch(t, submitter, b, contents)
		if entries, _ := os.ReadDir(c.Dir()); len(entries) != 2 {
			t.Errorf("%s: the copy holds %v", name, entries)
		}
		c.Release()
	}
}

func TestDamagedDigestIsIgnored(t *testing.T) {
	t.Parallel()
	submitter, _ := pool(t, 1)
	files := write(t, map[string][]byte{"big": noise(1, 2*blockSize)})
	root := submitter.share(t, files).Root()
	stored, _ := filepath.Glob(filepath.Join(submitter.digests, "*"))
	d, err := readRecord[digest](stored[0])
	nt.Must(t, err)
	d.DAG[0][9]++
	nt.Must(t, writeRecord(stored[0], d))
	if again := submitter.share(t, files).Root(); again != root {
		t.Errorf("the root was %s, and is now %s", root, again)
	}
}
