package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"zing/agent/circle"
	"zing/agent/lease"
	"zing/agent/owner"
	"zing/descriptors"
	"zing/descriptors/expression"
	"zing/descriptors/formula"
	"zing/formats"
	"zing/formats/aggregate"
	"zing/formats/timeline"
	"zing/gridlet/each"
	"zing/gridlet/flow"
)

const (
	// memoryCap bounds all that is allocated on the way to a refusal, freed or not, and so bounds its time too.
	memoryCap = 256 << 20
	// farPast is the size of the files that are too large. They are sparse, and far over the cap.
	farPast = 1 << 30
)

// excess makes inputs that are past a limit, and hands them to what reads them.
type excess struct {
	*testing.T
	library *descriptors.Library
}

// It isn't parallel, so that nothing else allocates meanwhile.
func TestInputPastALimitIsRefusedInLittleMemory(t *testing.T) {
	x := excess{t, descriptors.NewLibrary("")}
	deep := func(open, shut string) string { return strings.Repeat(open, 100_000) + strings.Repeat(shut, 100_000) }
	bomb := "a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i+1, i+1, i, i)
	}
	for _, c := range []struct {
		name, want string
		try        func() error
	}{
		{"a large descriptor", "at most", func() error { return x.descriptor(x.huge("a.yaml", "")) }},
		{"deep YAML", "deep|depth", func() error { return x.descriptor(x.file("a.yaml", deep("[", "]"))) }},
		{"deep XML", "deep", func() error { return x.descriptor(x.file("a.xml", deep("<a>", "</a>"))) }},
		{"aliases that unfold", "unfolds", func() error { return x.descriptor(x.file("a.yaml", bomb)) }},
		{"a long expression", "long", func() error { return x.evaluate(deep("(", ")")) }},
		{"many terms", "nodes|terms", func() error { return x.evaluate(strings.Repeat("1+", 3000) + "1") }},
		{"a long evaluation", "memory", func() error { return x.evaluate("len(map(1..1000000000, #))") }},
		{"text that grows", "memory", func() error { return x.evaluate("reduce(1..60, #acc + #acc, 'x')") }},
		{"a long formula", "2048 bytes", func() error { _, err := formula.Formula(deep("(", ")")).Compile(); return err }},

		{"a large message", "over the limit", func() error { return x.receive([]byte{0xff, 0xff, 0xff, 0xff}) }},
		{"a deep message", "nested", func() error { return x.receive(framed(append([]byte{0xa1, 0}, bytes.Repeat([]byte{0x81}, 1<<20)...))) }},
		{"a long list", "elements", func() error { return x.receive(framed([]byte{0xa1, 0, 0x9a, 0x7f, 0xff, 0xff, 0xff})) }},
		{"a large chunk", "outside the limit", func() error { return x.receive(framed([]byte{0xa1, 8, 0x1a, 0x7f, 0xff, 0xff, 0xff})) }},
		{"a large result", "limit", x.result},
		{"a long invite", "not an invite", func() error { _, err := circle.ParseCode("zing" + strings.Repeat("a", 1<<20)); return err }},

		{"large settings", "1 MiB", func() error { _, err := owner.File(x.huge("s.yaml", "")).Read(); return err }},
		{"deep settings", "deep|depth", func() error { _, err := owner.File(x.file("s.yaml", "allow: "+deep("[", "]"))).Read(); return err }},
		{"a large flow", "at most", func() error { return x.flow(x.huge("f.yaml", "")) }},
		{"a deep flow", "deep|depth", func() error { return x.flow(x.file("f.yaml", "steps: "+deep("[", "]"))) }},
		{"a flow in itself", "itself", func() error { return x.flow(x.file("f.yaml", "steps: {a: {flow: f.yaml}, b: {flow: f.yaml}}")) }},
		{"too many tasks", "tasks", func() error { return x.tasks(":::", "{1..100000}", ":::", "{1..100000}") }},
		{"a long value", "128 KiB", func() error { return x.tasks("::::", x.file("values", strings.Repeat("a", 1<<20))) }},

		{"a wide image", "each side", func() error { return x.open("bmp", x.huge("a.bmp", wideBMP)) }},
		{"a long row of titles", "1048576 bytes", func() error { return x.open("csv", x.huge("a.csv", "a")) }},
		{"deep chunks", "deep", func() error { return x.open("avi", x.file("a.avi", nestedChunks(1000))) }},
		{"many strips", "many|large|more than", func() error { return x.open("tiff", x.huge("a.tif", manyStrips)) }},
		{"a long header", "header", func() error { return x.merge("{rule: concatenate, header: 1}") }},
		{"a long line to sort", "limit of 16 MiB", func() error { return x.merge("sorted") }},
		{"a large piece to reduce", "at most", func() error { return x.merge("reduce") }},
		{"too many frames", "more than 2000000 frames", x.frames},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := c.try()
		runtime.ReadMemStats(&after)
		if err == nil || !regexp.MustCompile(c.want).MatchString(err.Error()) {
			t.Errorf("%s gave %.300v, not %q", c.name, err, c.want)
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > memoryCap {
			t.Errorf("%s took %d MiB", c.name, used>>20)
		}
	}
}

const (
	wideBMP    = "BM\x00\x00\x00\x00\x00\x00\x00\x00\x36\x00\x00\x00\x28\x00\x00\x00\x00\x00\x00\x10\x01\x00\x00\x00\x01\x00\x18\x00"
	manyStrips = "II*\x00\x08\x00\x00\x00\x02\x00" + "\x11\x01\x04\x00\x00\x00\x00\x08\x00\x01\x00\x00" + "\x17\x01\x04\x00\x00\x00\x00\x08\x00\x01\x00\x00"
)

func nestedChunks(depth int) string {
	var file []byte
	for id, kind := "RIFF", "AVI "; depth > 0; id, kind, depth = "LIST", "hdrl", depth-1 {
		file = append(binary.LittleEndian.AppendUint32(append(file, id...), uint32(12*depth-8)), kind...)
	}
	return string(file)
}

func framed(body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

func (x excess) check(err error) {
	if err != nil {
		x.Fatal(err)
	}
}

func (x excess) file(name, text string) string {
	path := filepath.Join(x.TempDir(), name)
	x.check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (x excess) huge(name, start string) string {
	path := x.file(name, start)
	x.check(os.Truncate(path, farPast))
	return path
}

func (excess) descriptor(path string) error {
	_, err := descriptors.Open(path).Load()
	return err
}

func (excess) evaluate(source string) error {
	_, err := expression.Expr(source).Value(nil)
	return err
}

func (excess) receive(stream []byte) error {
	_, _, err := lease.NewConn(bytes.NewBuffer(stream), func() {}).Receive()
	return err
}

func (x excess) result() error {
	parcel := lease.NewParcel(filepath.Join(x.TempDir(), "parcel"), 1<<10)
	defer parcel.Discard()
	return parcel.Take(lease.Message{File: &lease.File{Name: "a"}}, make([]byte, 2<<10))
}

func (excess) flow(path string) error {
	_, err := flow.Load(filepath.Split(path))
	return err
}

func (x excess) tasks(sources ...string) error {
	_, err := each.Parse(append([]string{"true"}, sources...), each.Options{Dir: x.TempDir(), Path: os.Getenv("PATH")})
	return err
}

func (x excess) open(name, path string) error {
	format, err := x.library.Format(name)
	x.check(err)
	return formats.Check(x.Context(), format, path)
}

func (x excess) merge(rule string) error {
	d, err := descriptors.NewSource("a.yaml", []byte("version: 1\napp: {name: a, split: {range: 1, run: a, outputs: {to: a, merge: "+rule+"}}}")).Load()
	x.check(err)
	target := aggregate.Target{Path: filepath.Join(x.TempDir(), "out"), Stream: io.Discard}
	merger, err := aggregate.New(*d.App.Splits[0].Outputs[0].Merge, x.library, target)
	x.check(err)
	defer merger.Close()
	if err := merger.Add(x.Context(), aggregate.Piece{To: 1, Path: x.huge("piece", "")}); err != nil {
		return err
	}
	return merger.Finish(x.Context())
}

func (excess) frames() error {
	year := &timeline.Clip{Tick: timeline.Ratio{Num: 1, Den: 1}, Times: []int64{0}, Lengths: []int32{1}, End: 365 * 24 * 3600}
	_, err := year.Resample(timeline.Ratio{Num: 60, Den: 1})
	return err
}
