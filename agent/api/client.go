package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"

	"zing/agent/wire"
)

// ErrNoAgent means that nothing answers on the socket, or that the agent went away during a call.
var ErrNoAgent = errors.New("no agent is running; start one with `zing agent`")

// Client reaches one agent. It connects when it is first used.
type Client struct {
	socket string
	http   *http.Client
}

// NewClient returns a client for the agent at socket.
func NewClient(socket string) *Client {
	c := &Client{socket: socket}
	c.http = &http.Client{Transport: &http.Transport{
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, socket) },
		DisableKeepAlives: true,
	}}
	return c
}

// Reach returns ErrNoAgent if no agent is there.
func (c *Client) Reach(ctx context.Context) error {
	conn, err := dial(ctx, c.socket)
	if err != nil {
		return lost(ctx, err)
	}
	return conn.Close()
}

func post[Request any](ctx context.Context, client *Client, path string, request Request, data []byte) (io.ReadCloser, error) {
	var body bytes.Buffer
	if err := wire.Write(&body, request); err != nil {
		return nil, err
	}
	call, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://agent"+path, io.MultiReader(&body, bytes.NewReader(data)))
	if err != nil {
		return nil, err
	}
	call.ContentLength = int64(body.Len() + len(data))
	response, err := client.http.Do(call)
	if err != nil {
		return nil, lost(ctx, err)
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("the running agent is another version of Zing (%s for %s); restart it", response.Status, path)
	}
	return response.Body, nil
}

func lost(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("the agent belongs to another user; set ZING_HOME to a folder of your own: %w", err)
	}
	return ErrNoAgent
}
