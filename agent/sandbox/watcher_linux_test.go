package sandbox

import (
	"net"
	"os/exec"
	"path/filepath"
	"testing"

	"early.zing/call"
)

func TestAWatchedCommandOutlastsTheAgent(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	cmd := exec.Cmd{Path: "/proc/self/exe", Args: Watched(socket, "/bin/sh", []string{"sh", "-c", "cat /dev/null && echo done; exit 3"})}
	seen := make(chan string, 1)
	go func() {
		defer close(seen)
		agent, err := listener.AcceptUnix()
		if err != nil {
			return
		}
		if kind, _, _ := call.Read(agent); kind == call.Watch {
			FollowWatch(agent, func(path string, _ bool) {
				agent.Close()
				seen <- path
			})
		}
	}()
	if out, _ := cmd.Output(); string(out) != "done\n" || cmd.ProcessState.ExitCode() != 3 {
		t.Errorf("it printed %q, and ended with %v", out, cmd.ProcessState)
	}
	if first := <-seen; first != "/bin/sh" {
		t.Errorf("the first path was %q", first)
	}
}
