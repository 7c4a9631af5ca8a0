package main

import (
	"bytes"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"zing/agent/circle"
	"zing/agent/owner"
	"zing/descriptors"
	"zing/descriptors/formula"
)

const (
	// memoryCap bounds all that is allocated on the way to a refusal, freed or not, and so bounds its time too.
	memoryCap = 256 << 20
	// farPast is the size of the files that are too large. They are sparse, and far over the cap.
	farPast = 1 << 30
)

// It isn't parallel, so that nothing else allocates meanwhile.
func TestInputPastALimitIsRefusedInLittleMemory(t *testing.T) {
	skipIfShort(t)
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
		{"a large request", "over the limit", x.request},
		{"a large record of a circle", "malformed", x.record},
		{"a long name", "40 printable", func() error { return x.membership().SetName(strings.Repeat("a", 1<<20)) }},
		{"a large repository", "64 MiB", func() error { return x.repository(100, farPast) }},
		{"a repository of many files", "5000", func() error { return x.repository(5100, 0) }},

		{"large settings", "1 MiB", func() error { _, err := owner.File(x.huge("s.yaml", "")).Read(); return err }},
		{"deep settings", "deep|depth", func() error { _, err := owner.File(x.file("s.yaml", "allow: "+deep("[", "]"))).Read(); return err }},
		{"a large flow", "at most", func() error { return x.flow(x.huge("f.yaml", "")) }},
		{"a deep flow", "deep|depth", func() error { return x.flow(x.file("f.yaml", "steps: "+deep("[", "]"))) }},
		{"a flow in itself", "itself", func() error { return x.flow(x.file("f.yaml", "steps: {a: {flow: f.yaml}, b: {flow: f.yaml}}")) }},
		{"many steps", "10000 steps", func() error { return x.flow(x.manySteps()) }},
		{"a long range", "1000000", func() error { return x.plan("split: {range: 1000000000, run: a, outputs: {to: a}}") }},
		{"a large file to read", "too large", func() error { return x.plan("split: {range: len(read(given)), run: a, outputs: {to: a}}") }},
		{"a value that never settles", "64 rounds", func() error {
			return x.plan("let: {v: {repeat: true, is: '(previous ?? 0) + 1'}}, split: {range: v, run: a, outputs: {to: a}}")
		}},
		{"options that name themselves", "can't be followed", func() error {
			return x.plan("options: {more: {pattern: '(.+)', expand: value}}, split: {range: 2, run: a, outputs: {to: a}}")
		}},
		{"too many tasks", "tasks", func() error { return x.tasks(":::", "{1..100000}", ":::", "{1..100000}") }},
		{"a long value", "128 KiB", func() error { return x.tasks("::::", x.file("values", strings.Repeat("a", 1<<20))) }},

		{"a wide image", "each side", func() error { return x.open("bmp", x.huge("a.bmp", wideBMP)) }},
		{"much metadata", "metadata", func() error { return x.open("png", x.huge("a.png", "\x89PNG\r\n\x1a\n\x10\x00\x00\x00tEXt")) }},
		{"many chunks", "65536 fields", func() error { return x.open("wav", x.huge("a.wav", "RIFF\xff\xff\xff\xffWAVE")) }},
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
