package sandbox

import (
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"zing/gridlet"
	"zing/gridlet/plain"
)

const withAlarms = `import ctypes, os, signal, threading
def alarm(*_): pass
signal.signal(signal.SIGALRM, lambda *_: alarm())
`

func TestSignalsActOnATracedCommandAsOnAPlainOne(t *testing.T) {
	shell := func(script string) []string { return []string{"/bin/dash", "-c", script} }
	python := func(script string) []string { return []string{"/usr/bin/python3", "-I", "-c", withAlarms + script} }
	const takeOver = "if os.fork() == 0: os._exit(-ctypes.CDLL(None).ptrace(0, 0, 0, 0))\nprint(os.wait()[1])"
	const looks = `i=0; while [ $((i += 1)) -le 40 ]; do sleep 0.00$((i % 9)) & for k in $(seq 30); do test -e /bin || echo missing; done; done; wait; exit 3`
	for name, c := range map[string]struct {
		argv    []string
		printed string
		exit    int
	}{
		"a shell's children":   {shell(looks), "", 3},
		"a subshell's":         {shell("(" + looks + "); echo $?"), "3\n", 0},
		"those of a new shell": {append(shell(`dash -c "$0"; echo $?`), looks), "3\n", 0},
		"a timer, in a thread": {python(`
def look():
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    print(all([os.path.exists("/bin") for _ in range(2000)]))
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
signal.setitimer(signal.ITIMER_REAL, 5e-3, 5e-3)
thread = threading.Thread(target=look); thread.start(); thread.join()`), "True\n", 0},
		"a wait for a pipe is still ended": {python(`
os.mkfifo("pipe")
def alarm(): os._exit(4)
signal.setitimer(signal.ITIMER_REAL, 0.2)
open("pipe")`), "", 4},
		"a debugger may take over":                     {python(takeOver), "0\n", 0},
		"and the rest of the script goes on as before": {append(shell(`python3 -I -c "$0"; `+looks), withAlarms+takeOver), "0\n", 3},
		"other programs have no tracer":                {shell("grep TracerPid /proc/self/status; true"), "TracerPid:\t0\n", 0},
		"stop, go on and die": {shell(`(until grep -qi '^state.*stop' /proc/$$/status; do sleep 0.01; done; echo stopped
			while kill -CONT $$ 2> /dev/null; do sleep 0.01; done) & kill -STOP $$; kill -KILL $$`), "stopped\n", 137},
	} {
		for _, how := range []string{"plain", "traced", "watched"} {
			var printed strings.Builder
			var paths atomic.Int64
			command := plain.Command{Argv: c.argv, Dir: t.TempDir(), Background: true, Stdout: &printed, Stderr: &printed}
			switch how {
			case "traced":
				command.Watch = func(cmd *exec.Cmd) func() {
					release, err := Trace(cmd, func(string, gridlet.Use) { paths.Add(1) })
					if err != nil {
						t.Fatal(err)
					}
					return release
				}
			case "watched":
				command.Path, command.Argv = "/proc/self/exe", Watched(filepath.Join(command.Dir, "no agent"), c.argv[0], c.argv)
			}
			if exit, err := command.Run(t.Context()); err != nil || exit != c.exit || printed.String() != c.printed || how == "traced" && paths.Load() == 0 {
				t.Errorf("%s, %s: exit %d, %v, %d paths, printed %.100q", name, how, exit, err, paths.Load(), printed.String())
			}
		}
	}
}

func TestWhatATracedCommandLeavesRunningCanStillOpenFiles(t *testing.T) {
	dir := t.TempDir()
	command := plain.Command{
		Argv: []string{"/bin/sh", "-c", "mkfifo go done; (read _ < go; ls go > done) > /dev/null 2>&1 &"}, Dir: dir, Background: true,
		Watch: func(cmd *exec.Cmd) func() {
			release, err := Trace(cmd, func(string, gridlet.Use) {})
			if err != nil {
				t.Fatal(err)
			}
			return release
		},
	}
	if exit, err := command.Run(t.Context()); exit != 0 || err != nil {
		t.Fatal(exit, err)
	}
	after := exec.Command("timeout", "20", "sh", "-c", "echo > go; cat done")
	after.Dir = dir
	if printed, err := after.Output(); string(printed) != "go\n" {
		t.Errorf("printed %q, %v", printed, err)
	}
}
