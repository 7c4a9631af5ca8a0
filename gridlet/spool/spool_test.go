package spool_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"zing/gridlet/spool"
)

func TestSealedFilesHoldAllThatWasTaken(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		size := rapid.IntRange(1, 9).Draw(r, "size")
		s := spool.New(t.TempDir(), int64(size), 1000)
		writes := rapid.SliceOfN(rapid.SliceOfN(rapid.Byte(), 0, 20), 1, 6).Draw(r, "writes")
		ends := rapid.Bool().Draw(r, "ends")
		for i, data := range writes {
			if err := s.Write(context.Background(), data, ends && i == len(writes)-1); err != nil {
				r.Fatal(err)
			}
		}
		var got []byte
		for piece, path := range s.Seal() {
			data, err := os.ReadFile(path)
			if err != nil || int64(len(data)) != s.SizeOf(piece) {
				r.Fatalf("piece %d has %d bytes: %v", piece, len(data), err)
			}
			got = append(got, data...)
		}
		want := bytes.Join(writes, nil)
		pieces := len(want) / size
		if ends {
			pieces = max(1, (len(want)+size-1)/size)
		}
		if state, _ := s.State(); !bytes.Equal(got, want) || state.Pieces != pieces {
			r.Fatalf("got %q in %d pieces, want %q in %d", got, state.Pieces, want, pieces)
		}
	})
}

func TestWriteWaitsForRoomOrTheSeal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, results := spool.New(t.TempDir(), 2, 1), make(chan error, 3)
		go func() {
			for range 3 {
				results <- s.Write(t.Context(), []byte("ab"), false)
			}
		}()
		if synctest.Wait(); len(results) != 1 {
			t.Fatalf("%d writes fitted a window of one", len(results))
		}
		if err := s.Release(); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		if paths := s.Seal(); len(paths) != 1 || <-results != nil || <-results != nil || !errors.Is(<-results, spool.ErrSealed) {
			t.Errorf("after the seal it holds %q", paths)
		}
	})
}
