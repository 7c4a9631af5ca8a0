package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"zing/agent/view"
	"zing/agent/view/chunks"
	"zing/gridlet"
)

// circle is a submitter with one large Named file, and donors that can reach each other if reachable is set.
type circle struct {
	library   *view.Library
	view      *view.View
	path      string
	content   []byte
	sets      [8]Set
	reachable bool
}

func newCircle(t *testing.T, reachable bool) *circle {
	c := &circle{library: view.NewLibrary(t.TempDir()), path: filepath.Join(t.TempDir(), "data"), content: make([]byte, 8<<20+5), reachable: reachable}
	_, _ = rand.NewChaCha8([32]byte{}).Read(c.content)
	if err := os.WriteFile(c.path, c.content, 0o600); err != nil {
		t.Fatal(err)
	}
	c.view = c.library.Open(view.Config{Dir: "/", ViewSpec: gridlet.ViewSpec{Program: "/none", With: []string{c.path}}})
	return c
}

func (c *circle) join(t *testing.T, donor int) *Mirror {
	near, far := net.Pipe()
	go func() { _ = c.library.Serve(far, fmt.Sprint(donor)) }()
	m := c.sets[donor].Open(near, Config{
		Token: c.view.Setup().Token, Submitter: "submitter", Cache: chunks.New(t.TempDir(), func() int64 { return 1 << 30 }),
		Dial: func(_ context.Context, other string) (io.ReadWriteCloser, error) {
			if !c.reachable {
				return nil, errors.New("no route")
			}
			near, far := net.Pipe()
			go c.sets[other[0]-'0'].Serve(far)
			return near, nil
		},
	})
	t.Cleanup(m.Close)
	return m
}

func (c *circle) read(t *testing.T, m *Mirror) File {
	entry, err := m.Lookup(t.Context(), 0, c.path)
	file, got := File{Path: c.path, Entry: entry}, make([]byte, len(c.content))
	if err == nil {
		_, err = m.ReadAt(t.Context(), file, got, 0, entry.Size)
	}
	if err != nil || !bytes.Equal(got, c.content) {
		t.Errorf("the file differs: %v", err)
	}
	return file
}

func TestDonorsPassChunksOn(t *testing.T) {
	for _, reachable := range []bool{true, false} {
		c := newCircle(t, reachable)
		var reading sync.WaitGroup
		for donor := range c.sets {
			m := c.join(t, donor)
			reading.Go(func() { c.read(t, m) })
		}
		reading.Wait()
		if copies := float64(c.view.Summary().Bytes) / float64(len(c.content)); reachable && copies > 1.5 {
			t.Errorf("the submitter sent %.2f copies to eight donors", copies)
		}
	}
}

func TestAWaitingAttemptsInputIsFetchedOnce(t *testing.T) {
	c := newCircle(t, false)
	c.path, c.content = filepath.Join(t.TempDir(), "photo"), c.content[:1<<20]
	if err := os.WriteFile(c.path, c.content, 0o600); err != nil {
		t.Fatal(err)
	}
	m, ticket := c.join(t, 0), c.view.Grant(gridlet.Naming{Words: []string{c.path}}).Ticket
	c.view.Brief(&ticket, "0")
	m.Prefetch(t.Context(), ticket)
	for deadline := time.Now().Add(20 * time.Second); c.view.Summary().Bytes < int64(len(c.content)); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("nothing is fetched ahead")
		}
	}
	read := func() {
		entry, err := m.refresh(t.Context(), ticket.Grant, c.path)
		got := make([]byte, len(c.content))
		if _, readErr := m.ReadAt(t.Context(), File{Grant: ticket.Grant, Path: c.path, Entry: entry}, got, 0, 0); !bytes.Equal(got, c.content) {
			t.Fatalf("the file differs: %v, %v", err, readErr)
		}
	}
	if read(); c.view.Summary().Bytes > int64(len(c.content))+view.ChunkSize/2 {
		t.Errorf("%d bytes were sent", c.view.Summary().Bytes)
	}
	slices.Reverse(c.content)
	if err := os.WriteFile(c.path, c.content, 0o600); err != nil {
		t.Fatal(err)
	}
	read()
}

func TestOnlyInputsThatWereReadMakeRoom(t *testing.T) {
	var recent recentInputs
	chunk := make([]byte, mostRecent/2)
	if !recent.put(chunkID{1, 0}, chunk) || !recent.put(chunkID{2, 0}, chunk) || recent.put(chunkID{3, 0}, chunk) {
		t.Fatal("it holds other than two halves")
	}
	recent.get(chunkID{2, 0}, true)
	if !recent.put(chunkID{3, 0}, chunk) || recent.get(chunkID{1, 0}, false) == nil || recent.get(chunkID{2, 0}, false) != nil {
		t.Error("the one that was read is not the one that went")
	}
}

func TestAHelpersLibrariesAreFetchedAhead(t *testing.T) {
	c := newCircle(t, false)
	m := c.join(t, 0)
	<-m.Warm()
	program, _ := filepath.EvalSymlinks("/bin/sh")
	entry, err := m.Lookup(t.Context(), 0, program)
	if _, readErr := m.ReadAt(t.Context(), File{Path: program, Entry: entry}, make([]byte, 4), 0, 0); err != nil || readErr != nil {
		t.Fatal(err, readErr)
	}
	knowsLibc := func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		return slices.ContainsFunc(slices.Collect(maps.Keys(m.stable)), func(name string) bool { return filepath.Base(name) == "libc.so.6" })
	}
	for deadline := time.Now().Add(20 * time.Second); !knowsLibc(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("libc is not expected")
		}
	}
}

func TestAJobThatReadsWhatTheLastOneDidFetchesNothing(t *testing.T) {
	program := filepath.Join(t.TempDir(), "bin", "tool")
	content := make([]byte, 8*view.ChunkSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	if err := errors.Join(os.Mkdir(filepath.Dir(program), 0o755), os.WriteFile(program, content, 0o755)); err != nil {
		t.Fatal(err)
	}
	library, cache := view.NewLibrary(t.TempDir()), chunks.New(t.TempDir(), func() int64 { return 1 << 30 })
	// Whether the kernel's reads seem to come in order varies from run to run.
	job := func(inOrder int64) (sent int64) {
		v := library.Open(view.Config{Dir: "/", ViewSpec: gridlet.ViewSpec{Program: program}})
		near, far := net.Pipe()
		go func() { _ = library.Serve(far, "0") }()
		m := new(Set).Open(near, Config{Token: v.Setup().Token, Submitter: "submitter", Cache: cache})
		defer m.Close()
		<-m.Warm()
		entry, err := m.Lookup(t.Context(), 0, program)
		if err != nil || !entry.Stable {
			t.Fatalf("%+v, %v", entry, err)
		}
		if _, err := m.ReadAt(t.Context(), File{Path: program, Entry: entry}, make([]byte, 3*view.ChunkSize), 0, inOrder); err != nil {
			t.Fatal(err)
		}
		m.ReportUsage()
		if _, err := m.refresh(t.Context(), 0, "/"); err != nil { // It is answered after the report is taken.
			t.Fatal(err)
		}
		time.Sleep(200 * time.Millisecond) // Nothing signals that no request is coming.
		if err := v.Close(); err != nil {
			t.Fatal(err)
		}
		return v.Summary().Bytes
	}
	if first, second := job(0), job(4*view.ChunkSize); first < 3*view.ChunkSize || second != 0 {
		t.Errorf("the first job was sent %d bytes, and the second %d", first, second)
	}
}

func TestADonorServesOnlyTheSameJob(t *testing.T) {
	c := newCircle(t, true)
	m := c.join(t, 0)
	file := c.read(t, m)
	sum, _ := m.knownSum(chunkID{file.Entry.Version, 0})
	other := c.library.Open(view.Config{Dir: "/", ViewSpec: gridlet.ViewSpec{Program: "/none"}})
	near, far := net.Pipe()
	go func() { _ = c.library.Serve(far, "0") }()
	defer c.sets[0].Open(near, Config{Token: other.Setup().Token, Submitter: "submitter", Cache: m.config.Cache}).Close()
	for token, want := range map[string]bool{c.view.Setup().Token: true, other.Setup().Token: false, "guess": false} {
		near, far := net.Pipe()
		go c.sets[0].Serve(far)
		asker := newConn(near, "submitter"+token)
		go asker.receive()
		reply, _ := asker.ask(t.Context(), view.Request{Version: file.Entry.Version, Sum: sum, Size: view.ChunkSize})
		if asker.fail(io.EOF); (reply.Data != nil) != want {
			t.Errorf("with the token %s it got %d bytes", token, len(reply.Data))
		}
	}
}
