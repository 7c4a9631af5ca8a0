package api

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/iotest"

	"zing/agent/wire"
)

func TestOnlyAWholeUploadIsTaken(t *testing.T) {
	mux := http.NewServeMux()
	Upload[string, int]{"/up"}.Handle(mux, func(_ context.Context, _ string, data []byte) (int, error) { return len(data), nil })
	for _, c := range []struct {
		size  int
		end   error
		taken bool
	}{{0, io.EOF, true}, {MaxUpload, io.EOF, true}, {MaxUpload + 1, io.EOF, false}, {9, io.ErrUnexpectedEOF, false}} {
		var body bytes.Buffer
		if err := wire.Write(&body, "job"); err != nil {
			t.Fatal(err)
		}
		body.Write(make([]byte, c.size))
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/up", io.MultiReader(&body, iotest.ErrReader(c.end))))
		reply, err := wire.Read[frame[int]](answer.Body, maxFrame)
		if taken := reply.Error == "" && reply.Value == c.size; err != nil || taken != c.taken {
			t.Errorf("%d bytes and %v gave %+v, %v", c.size, c.end, reply, err)
		}
	}
}
