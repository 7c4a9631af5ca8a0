package progress

import (
	"bytes"
	"io"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"testing/synctest"

	"zing/gridlet/wake"
)

func TestABoundedLogWaitsForItsReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newLog(filepath.Join(t.TempDir(), "stdout"), new(wake.Broadcast))
		defer log.Close()
		want, _ := io.ReadAll(io.LimitReader(rand.NewChaCha8([32]byte{}), 2*ringSize+12345))
		go func() {
			w := log.Bounded(t.Context())
			for _, part := range [][]byte{want[:777], want[777:]} {
				if _, err := w.Write(part); err != nil {
					t.Error(err)
				}
			}
		}()
		var got []byte
		for offset := int64(0); offset < int64(len(want)); log.Consumed(offset - 99) {
			if synctest.Wait(); log.Size() > offset+ringSize {
				t.Fatalf("it holds %d bytes past the reader", log.Size()-offset)
			}
			err := log.SendFrom(&offset, func(data []byte) error {
				got = append(got, data...)
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
		}
		if !bytes.Equal(got, want) {
			t.Error("the reader got other bytes")
		}
	})
}
