// Package api is how an agent's owner talks to it: HTTP on a Unix socket, with wire frames as bodies.
// Frames are CBOR rather than JSON because arguments and file names are bytes, not always text.
package api

import (
	"context"
	"errors"
	"io"
	"net/http"

	"zing/agent/wire"
)

// maxFrame holds a sweep of several million values.
const maxFrame = 256 << 20

// Nothing is the request or reply of an endpoint that needs none.
type Nothing struct{}

// frame carries a value or the error that ends a reply.
type frame[T any] struct {
	Value T
	Error string
}

// Stream is an endpoint that answers with a series of values.
type Stream[Request, Event any] struct{ Path string }

// Handle serves the endpoint. The handler's ctx ends when the client goes away.
func (s Stream[Request, Event]) Handle(mux *http.ServeMux, handler func(ctx context.Context, request Request, send func(Event) error) error) {
	mux.HandleFunc("POST "+s.Path, func(w http.ResponseWriter, r *http.Request) {
		request, err := wire.Read[Request](r.Body, maxFrame)
		if err == nil {
			// The server only watches for a closed connection once the body is read to its end.
			_, err = io.Copy(io.Discard, r.Body)
		}
		if err == nil {
			err = handler(r.Context(), request, func(event Event) error {
				if err := wire.Write(w, frame[Event]{Value: event}); err != nil {
					return err
				}
				return http.NewResponseController(w).Flush()
			})
		}
		if err != nil {
			_ = wire.Write(w, frame[Event]{Error: err.Error()}) // A client that can't be told is gone.
		}
	})
}

// Call passes each event to receive, until the stream ends or receive fails.
func (s Stream[Request, Event]) Call(ctx context.Context, client *Client, request Request, receive func(Event) error) error {
	return exchange(ctx, client, s.Path, request, nil, receive)
}

func exchange[Request, Event any](ctx context.Context, client *Client, path string, request Request, data []byte, receive func(Event) error) error {
	body, err := post(ctx, client, path, request, data)
	if err != nil {
		return err
	}
	defer body.Close()
	for {
		reply, err := wire.Read[frame[Event]](body, maxFrame)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return lost(ctx, err)
		case reply.Error != "":
			return errors.New(reply.Error)
		}
		if err := receive(reply.Value); err != nil {
			return err
		}
	}
}

// Endpoint is a call with one reply.
type Endpoint[Request, Reply any] struct{ Path string }

// Handle serves the endpoint.
func (e Endpoint[Request, Reply]) Handle(mux *http.ServeMux, handler func(context.Context, Request) (Reply, error)) {
	Stream[Request, Reply](e).Handle(mux, func(ctx context.Context, request Request, send func(Reply) error) error {
		reply, err := handler(ctx, request)
		if err != nil {
			return err
		}
		return send(reply)
	})
}

// Call returns the agent's reply, or its error.
func (e Endpoint[Request, Reply]) Call(ctx context.Context, client *Client, request Request) (reply Reply, err error) {
	err = Stream[Request, Reply](e).Call(ctx, client, request, func(value Reply) error {
		reply = value
		return nil
	})
	return reply, err
}
