package lease

import (
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"zing/agent/wire"
	"zing/gridlet"
)

// unpack stores all the messages of a recorded stream.
func unpack(stream *bytes.Buffer, dir string, limit int64) (gridlet.Result, error) {
	return unpackInto(NewFileReceiver(dir, limit), stream)
}

func unpackInto(receiver *FileReceiver, stream *bytes.Buffer) (gridlet.Result, error) {
	conn := NewConn(stream, func() {})
	for {
		message, data, err := conn.Receive()
		if err == nil {
			err = receiver.Take(message, data)
		}
		if errors.Is(err, io.EOF) {
			return receiver.Close()
		}
		if err != nil {
			receiver.Discard()
			return gridlet.Result{}, err
		}
	}
}

type entry struct {
	File
	content []byte
}

func pack(entries ...entry) *bytes.Buffer {
	var stream bytes.Buffer
	conn := NewConn(&stream, func() {})
	for _, e := range entries {
		_, _ = conn.Channel(1).PostFile(context.Background(), 1, e.File, func(w io.Writer) error {
			_, err := w.Write(e.content)
			return err
		})
	}
	_ = conn.Drain(context.Background()) // A buffer takes every write.
	return &stream
}

func TestFilesArriveAsSent(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		content := func(label string) []byte {
			size := rapid.SampledFrom([]int{0, 1, 8 << 10, 8<<10 + 1, ChunkSize, 2*ChunkSize + 7}).Draw(r, label)
			return bytes.Repeat([]byte("0123456"), size/7+1)[:size]
		}
		name := rapid.SampledFrom([]string{"a", "deep/er/b", "it's [50%] é", "latin-\xe9", "-n", "a\nb"}).Draw(r, "name")
		file := entry{File{Name: name, Mode: 0o750, ModTime: time.Unix(1e9, 12345)}, content("file")}
		stdout := entry{File{Stream: Stdout}, content("stdout")}

		result, err := unpack(pack(stdout, file), filepath.Join(t.TempDir(), "receiver"), 1<<30)
		if err != nil {
			r.Fatal(err)
		}
		var printed bytes.Buffer
		if _, err := result.Stdout.WriteTo(&printed); err != nil || !bytes.Equal(printed.Bytes(), stdout.content) {
			r.Fatalf("standard output has %d bytes, want %d (%v)", printed.Len(), len(stdout.content), err)
		}
		path := filepath.Join(result.Dir, name)
		stored, err := os.ReadFile(path)
		if err != nil || !bytes.Equal(stored, file.content) || result.Files[0].Sum != crc32.Checksum(stored, gridlet.SumTable()) {
			r.Fatalf("the file has %d bytes, want %d (%v)", len(stored), len(file.content), err)
		}
		if info, _ := os.Stat(path); info.Mode() != file.Mode || !info.ModTime().Equal(file.ModTime) {
			r.Fatalf("the file has mode %v and time %v", info.Mode(), info.ModTime())
		}
	})
}

func TestFilesStayInMemoryOnlyWhileThereIsRoom(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		var files []entry
		for i, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 1000, ChunkSize, 2*ChunkSize + 7}), 1, 4).Draw(r, "sizes") {
			files = append(files, entry{File{Name: "deep/" + string(rune('a'+i)), Mode: 0o640}, bytes.Repeat([]byte("0123456"), size/7+2)[i : i+size]})
		}
		receiver, room := NewFileReceiver(filepath.Join(t.TempDir(), "receiver"), 1<<30), rapid.IntRange(1, 3*ChunkSize).Draw(r, "room")
		receiver.Memory = room
		result, err := unpackInto(receiver, pack(files...))
		if err != nil || len(result.Files) != len(files) {
			r.Fatal(result.Files, err)
		}
		for i, file := range result.Files {
			content := file.Inline
			if room -= len(files[i].content); room > 0 && content == nil || room < 0 && content != nil {
				r.Fatalf("with %d bytes to spare, %s is inline: %v", room, file.Name, content != nil)
			} else if content == nil {
				content, _ = os.ReadFile(filepath.Join(result.Dir, file.Name))
			}
			if !bytes.Equal(content, files[i].content) || file.Size != int64(len(content)) {
				r.Fatalf("%s has %d bytes, want %d", file.Name, len(content), len(files[i].content))
			}
		}
	})
}

func TestAnnouncedSizesTakeNoMoreMemoryThanThereIs(t *testing.T) {
	const room = 3 * ChunkSize
	sizes := rapid.SampledFrom([]int64{0, 1000, 2*ChunkSize + 7, room + 1})
	rapid.Check(t, func(r *rapid.T) {
		var files []entry
		for i, size := range rapid.SliceOfN(sizes, 1, 6).Draw(r, "sizes") {
			announced := rapid.SampledFrom([]int64{size, size, -1, room, 1 << 50}).Draw(r, "announced")
			files = append(files, entry{File{Name: string(rune('a' + i)), Size: announced}, bytes.Repeat([]byte{byte(i)}, int(size))})
		}
		receiver := NewFileReceiver(filepath.Join(t.TempDir(), "receiver"), 1<<30)
		receiver.Memory = room
		result, err := unpackInto(receiver, pack(files...))
		if err != nil || len(result.Files) != len(files) {
			r.Fatal(result.Files, err)
		}
		var held int64
		for i, file := range result.Files {
			content := file.Inline
			if content == nil {
				content, _ = os.ReadFile(filepath.Join(result.Dir, file.Name))
			} else if held += max(file.Size, files[i].Size); files[i].Size >= file.Size && int64(cap(content)) != files[i].Size {
				r.Fatalf("%s was announced with %d bytes, and takes %d", file.Name, files[i].Size, cap(content))
			}
			if !bytes.Equal(content, files[i].content) || held > room {
				r.Fatalf("%s has %d bytes, want %d; %d are held", file.Name, len(content), len(files[i].content), held)
			}
		}
	})
}

func TestMalformedFilesAreRefused(t *testing.T) {
	named := func(names ...string) (entries []entry) {
		for _, name := range names {
			entries = append(entries, entry{File{Name: name}, []byte("x")})
		}
		return entries
	}
	for label, entries := range map[string][]entry{
		"parent":       named("../out"),
		"inner parent": named("a/../../out"),
		"absolute":     named("/out"),
		"empty":        named(""),
		"NUL":          named("a\x00b"),
		"long":         named(strings.Repeat("n", 256)),
		"twice":        named("a", "a"),
		"under a file": named("a", "a/b"),
		"over folder":  named("a/b", "a"),
		"too large":    {{File{Name: "a"}, make([]byte, 101)}},
		"folder data":  {{File{Name: "a", Mode: fs.ModeDir}, []byte("x")}},
	} {
		outer := t.TempDir()
		if _, err := unpack(pack(entries...), filepath.Join(outer, "receiver"), 100); !errors.Is(err, ErrMalformed) && (label != "too large" || !errors.As(err, new(*gridlet.LimitError))) {
			t.Errorf("%s: error is %v", label, err)
		}
		if left, _ := os.ReadDir(outer); len(left) > 0 {
			t.Errorf("%s: %v was left behind", label, left)
		}
	}
}

func TestSpecialModesDoNotArrive(t *testing.T) {
	file := entry{File{Name: "a", Mode: fs.ModeSymlink | fs.ModeSetuid | 0o755}, []byte("target")}
	result, err := unpack(pack(file), filepath.Join(t.TempDir(), "receiver"), 100)
	if err != nil {
		t.Fatal(err)
	}
	if info, err := os.Lstat(filepath.Join(result.Dir, "a")); err != nil || info.Mode() != 0o755 || result.Files[0].Mode != fs.ModeSymlink|0o755 {
		t.Fatalf("stored as %v (%v)", info, err)
	}
}

func TestOversizedMessagesAreRefusedUnread(t *testing.T) {
	var chunk bytes.Buffer
	if err := wire.Write(&chunk, Message{Data: ChunkSize + 1}); err != nil {
		t.Fatal(err)
	}
	for _, stream := range []*bytes.Buffer{&chunk, bytes.NewBufferString("\xff\xff\xff\xff")} {
		if _, _, err := NewConn(stream, func() {}).Receive(); err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("error is %v", err)
		}
	}
}

func TestLanes(t *testing.T) {
	for _, c := range []struct{ slots, overlap, width, lanes, threads int }{
		{0, 0, 1, 0, 1}, {4, 0, 1, 4, 1}, {8, 1, 3, 2, 4}, {2, 1, 16, 1, 2}, {2, 2, 1, 4, 1},
	} {
		if lanes, threads := Lanes(c.slots, c.width, c.overlap); lanes != c.lanes || threads != c.threads {
			t.Errorf("%+v: got %d lanes of %d threads", c, lanes, threads)
		}
	}
}

func TestAStalledPeerHoldsNoSenderUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		conn := NewConn(near, func() { near.Close(); far.Close() })
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		sent, err := conn.Channel(1).PostFile(ctx, 1, File{Name: "a"}, func(w io.Writer) error {
			_, err := w.Write(make([]byte, 100*ChunkSize))
			return err
		})
		if !errors.Is(err, context.DeadlineExceeded) || sent > 2*ChunkSize {
			t.Errorf("queued %d bytes for a peer that reads none, and ended with %v", sent, err)
		}
		for range maxBacklog / ChunkSize {
			conn.Channel(2).Send(Message{Refusal: &Refusal{Why: strings.Repeat("x", ChunkSize)}})
		}
		if err := conn.Drain(t.Context()); err == nil || !strings.Contains(err.Error(), "stopped reading") {
			t.Errorf("an endless backlog gave %v", err)
		}
	})
}

func FuzzReceive(f *testing.F) {
	f.Add(pack(entry{File{Stream: Stderr}, []byte("log")}, entry{File{Name: "a/b"}, []byte("data")}).Bytes())
	f.Fuzz(func(t *testing.T, stream []byte) {
		outer := t.TempDir()
		_, _ = unpack(bytes.NewBuffer(stream), filepath.Join(outer, "receiver"), 1<<20)
		if left, _ := os.ReadDir(outer); len(left) > 1 || len(left) == 1 && left[0].Name() != "receiver" {
			t.Fatalf("%v was written outside the receiver", left)
		}
	})
}
