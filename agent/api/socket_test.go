package api

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAClientReachesOnlyALiveAgent(t *testing.T) {
	echo := Endpoint[string, string]{Path: "/echo"}
	mux := http.NewServeMux()
	echo.Handle(mux, func(_ context.Context, text string) (string, error) { return text, nil })
	// The second home is too deep for the address of a Unix socket.
	for _, folder := range []string{"run", strings.Repeat("deep", 30)} {
		socket := filepath.Join(t.TempDir(), folder, "agent.sock")
		if err := os.Mkdir(filepath.Dir(socket), 0o700); err != nil {
			t.Fatal(err)
		}
		client, long := NewClient(socket), strings.Repeat("x", 1<<20)
		// The second agent finds what the first has left.
		for range 2 {
			if err := client.Reach(t.Context()); !errors.Is(err, ErrNoAgent) {
				t.Fatalf("with no agent: %v", err)
			}
			listener, err := Listen(socket)
			if err != nil {
				t.Fatal(err)
			}
			server, stopped := &http.Server{Handler: mux}, make(chan error)
			go func() { stopped <- server.Serve(listener) }()
			if reply, err := echo.Call(t.Context(), client, long); err != nil || reply != long {
				t.Errorf("got %d bytes: %v", len(reply), err)
			}
			server.Close()
			if err := <-stopped; !errors.Is(err, http.ErrServerClosed) {
				t.Fatal(err)
			}
		}
	}
}
