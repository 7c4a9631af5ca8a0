package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"zing/agent/wire"
)

// MaxUpload is the most data in one call of an Upload.
const MaxUpload = 1 << 20

// Upload is an Endpoint whose request is followed by raw bytes, which so need no copy and leave no garbage.
type Upload[Request, Reply any] struct{ Path string }

var uploadBuffers = sync.Pool{New: func() any { return new([MaxUpload + 1]byte) }}

// Handle serves the endpoint. data lasts only until the handler returns.
func (u Upload[Request, Reply]) Handle(mux *http.ServeMux, handler func(ctx context.Context, request Request, data []byte) (Reply, error)) {
	serve := func(r *http.Request) (reply Reply, err error) {
		request, err := wire.Read[Request](r.Body, maxFrame)
		if err != nil {
			return reply, err
		}
		buffer, size := uploadBuffers.Get().(*[MaxUpload + 1]byte), 0
		defer uploadBuffers.Put(buffer)
		for err == nil && size <= MaxUpload {
			var n int
			n, err = r.Body.Read(buffer[size:])
			size += n
		}
		switch {
		case size > MaxUpload:
			return reply, fmt.Errorf("an upload has at most %d bytes", MaxUpload)
		case !errors.Is(err, io.EOF):
			return reply, fmt.Errorf("the upload broke off: %w", err)
		}
		return handler(r.Context(), request, buffer[:size])
	}
	mux.HandleFunc("POST "+u.Path, func(w http.ResponseWriter, r *http.Request) {
		var answer frame[Reply]
		var err error
		if answer.Value, err = serve(r); err != nil {
			answer.Error = err.Error()
		}
		_ = wire.Write(w, answer) // A client that can't be told is gone.
	})
}

// Call returns the agent's reply, or its error.
func (u Upload[Request, Reply]) Call(ctx context.Context, client *Client, request Request, data []byte) (reply Reply, err error) {
	err = exchange(ctx, client, u.Path, request, data, func(value Reply) error {
		reply = value
		return nil
	})
	return reply, err
}
