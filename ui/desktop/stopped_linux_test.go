package desktop

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"zing/agent/api"
	"zing/agent/home"
)

// halfway stands in for an app. It writes part of in.xz, and fails once the file $0 is emptied.
// A job that starts over after that fails at once.
const halfway = `case $* in *in) test -s "$0" && echo half > in.xz; while test -s "$0"; do sleep 0.02; done; exit 1; esac`

// agentProcess runs an agent that can be killed, as the keeper does.
func agentProcess(t *testing.T, at string, client *api.Client) *exec.Cmd {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env = append(os.Environ(), agentHome+"="+at)
	must(0, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Signal(syscall.SIGTERM), cmd.Wait() })
	eventually(t, "the agent", func() bool { return client.Reach(t.Context()) == nil })
	return cmd
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for began := time.Now(); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > patience {
			t.Fatal("waited in vain for", what)
		}
	}
}

func TestStoppedWholeJobLeavesNothingBehind(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs agents and xz")
	}
	// A shipped preset writes beside its input, and any other in a hidden folder there.
	for app, partial := range map[string]string{"xz": "in.xz", "stranger": ".zing-*/in.xz"} {
		for _, ending := range []string{"cancel", "failure", "quit", "kill"} {
			t.Run(app+"/"+ending, func(t *testing.T) { stopWholeJob(t, app, partial, ending) })
		}
	}
}

func stopWholeJob(t *testing.T, app, partial, ending string) {
	at, dir, prefix := t.TempDir(), t.TempDir(), t.TempDir()
	input, gate := write(t, filepath.Join(dir, "in"), "text"), write(t, filepath.Join(prefix, "share", "gate"), "shut")
	program := write(t, filepath.Join(prefix, "bin", app), "#!/bin/sh\nsh -c '"+halfway+"' '"+gate+"' \"$@\" && exec "+must(exec.LookPath("xz"))+` "$@"`)
	must(0, os.Chmod(program, 0o700))
	t.Setenv("PATH", filepath.Dir(program)+":"+os.Getenv("PATH"))
	write(t, filepath.Join(home.At(at).Descriptors(), "stranger.yaml"), `version: 1
app:
  name: stranger
  form: {presets: [{name: Compress, output: '{base(file)}.xz', run: [stranger, -k, '{file}']}]}
  operands: {source: {role: input}}
  split: [{files: source, format: lines, run: [stranger, '{inputs}'], outputs: [{to: '-', merge: concatenate}]}]
  probe: {steps: [{run: [stranger, --version], expect: [xz]}]}
`)
	client := api.NewClient(home.At(at).Socket())
	agent := agentProcess(t, at, client)
	id := must(api.Place.Call(t.Context(), client, api.Order{App: app, Preset: "Compress", Paths: []string{input}}))
	eventually(t, "half a file", func() bool { return len(must(filepath.Glob(filepath.Join(dir, partial)))) > 0 })

	ended := func() bool { return must(api.Jobs.Call(t.Context(), client, api.Nothing{}))[0].State.Ended() }
	switch ending {
	case "cancel":
		must(api.Cancel.Call(t.Context(), client, id))
	case "failure":
		write(t, gate, "")
		eventually(t, "the failure", ended)
	case "quit":
		must(0, agent.Process.Signal(syscall.SIGTERM))
		must(0, agent.Wait())
	case "kill":
		must(0, agent.Process.Kill())
		_ = agent.Wait() // It reports the kill.
		write(t, gate, "")
		agentProcess(t, at, client)
		eventually(t, "the next agent's clearing up", func() bool { return ended() && len(must(os.ReadDir(dir))) == 1 })
	}
	if left := must(filepath.Glob(filepath.Join(dir, "*"))); !slices.Equal(left, []string{input}) {
		t.Errorf("the folder holds %q", left)
	}
}
