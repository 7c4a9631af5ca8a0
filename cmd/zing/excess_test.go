package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"zing/agent/api"
	"zing/agent/circle"
	"zing/agent/lease"
	"zing/agent/store"
	"zing/agent/wire"
	"zing/descriptors"
	"zing/descriptors/expression"
	"zing/descriptors/repository/remote"
	"zing/formats"
	"zing/formats/aggregate"
	"zing/gridlet"
	"zing/gridlet/each"
	"zing/gridlet/ffmpeg/av"
	"zing/gridlet/flow"
	"zing/gridlet/plan"
)

// excess makes inputs that are past a limit, and hands them to what reads them.
type excess struct {
	*testing.T
	library *descriptors.Library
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
	receiver := lease.NewFileReceiver(filepath.Join(x.TempDir(), "receiver"), 1<<10)
	defer receiver.Discard()
	return receiver.Take(lease.Message{File: &lease.File{Name: "a"}}, make([]byte, 2<<10))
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
	year := &av.Clip{TimeBase: av.Rational{Num: 1, Den: 1}, Times: []int64{0}, Durations: []int32{1}, End: 365 * 24 * 3600}
	_, err := year.FPS(av.Rational{Num: 60, Den: 1})
	return err
}

func (excess) request() error {
	mux, answer := http.NewServeMux(), httptest.NewRecorder()
	api.Show.Handle(mux, func(context.Context, string) (api.Job, error) { return api.Job{}, nil })
	mux.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, api.Show.Path, strings.NewReader("\xff\xff\xff\xff")))
	return errors.New(answer.Body.String())
}

func (x excess) membership() *circle.Membership {
	db, err := store.Open(filepath.Join(x.TempDir(), "state"))
	x.check(err)
	x.Cleanup(func() { x.check(db.Close()) })
	membership, err := circle.Open(db)
	x.check(err)
	return membership
}

// record pads a true record with a key that no reader knows.
func (x excess) record() error {
	membership := x.membership()
	home, err := membership.Create("home", false)
	x.check(err)
	signed := membership.Records(home.ID, membership.Differing(home.ID, circle.Digest{}))[0]
	padding, err := wire.Marshal(make([]byte, 1<<20))
	x.check(err)
	signed.Body = slices.Concat([]byte{signed.Body[0] + 1}, signed.Body[1:], []byte("\x61z"), padding)
	return membership.Merge(home.ID, membership.Self(), []circle.Signed{signed})
}

func (x excess) repository(files int, size int64) error {
	first := x.file("0.yaml", "")
	x.check(os.Truncate(first, size))
	for i := 1; i < files; i++ {
		x.check(os.Link(first, filepath.Join(filepath.Dir(first), fmt.Sprint(i, ".yaml"))))
	}
	_, _, err := remote.Fetch(x.Context(), filepath.Dir(first), x.TempDir())
	return err
}

func (x excess) manySteps() string {
	steps := []byte("steps:\n")
	for i := range 10_001 {
		steps = fmt.Appendf(steps, "  s%d: {run: [a]}\n", i)
	}
	return x.file("f.yaml", string(steps))
}

// plan gives a huge file to an app whose descriptor has these keys.
func (x excess) plan(keys string) error {
	app := descriptors.NewSource("a.yaml", []byte("version: 1\napp: {name: a, operands: {given: {role: side}}, "+keys+"}"))
	request := plan.Request{Argv: []string{"a", x.huge("input", "")}, Share: true}
	decision, err := plan.Decide(x.Context(), x.library.With(app), request, gridlet.Site{Dir: x.TempDir(), Scratch: x.TempDir()})
	if err == nil {
		_, err = decision.SplitJob()
	}
	return err
}
