package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"early.zing/call"
	"github.com/rogpeppe/go-internal/testscript"

	"zing/agent/sandbox"
)

// patience bounds every wait. It is long because tests share the machine.
const patience = 90 * time.Second

func TestMain(m *testing.M) {
	sandbox.Init()
	if call.Shimmed(os.Args) != nil {
		main()
	}
	testscript.Main(m, map[string]func(){"zing": main})
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs real agents or apps, or takes seconds")
	}
}

// TestScripts drives the real program, with real agents on loopback and the real apps.
// Plain `zing` in a script speaks to the agent called me.
func TestScripts(t *testing.T) {
	skipIfShort(t)
	// Under nohup or in the background, the scripts' commands would inherit deafness to these.
	for _, sent := range []os.Signal{syscall.SIGHUP, os.Interrupt} {
		if signal.Ignored(sent) {
			signal.Notify(make(chan os.Signal, 1), sent)
		}
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			homes := t.TempDir()
			env.Values[agentsKey{}] = map[string]*exec.Cmd{}
			env.Setenv("HOMES", homes)
			env.Setenv("ZING_HOME", filepath.Join(homes, "me"))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"agent": startAgent, "circle": formCircle, "on": runOn, "signal": signalAgent,
			"eventually": eventually, "exits": exits, "capture": capture,
			"ranon": ranOn, "samemedia": sameMedia, "holds": holds,
		},
	})
}

type agentsKey struct{}

func agents(ts *testscript.TestScript) map[string]*exec.Cmd {
	return ts.Value(agentsKey{}).(map[string]*exec.Cmd)
}

// command prepares a program in the script's folder. With a name, it has that agent's home.
func command(ts *testscript.TestScript, name string, argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = ts.MkAbs(".")
	for _, key := range []string{"PATH", "HOME", "TMPDIR", "GORACE", "ZING_HOME"} {
		cmd.Env = append(cmd.Env, key+"="+ts.Getenv(key))
	}
	if name != "" {
		cmd.Env = append(cmd.Env, "ZING_HOME="+filepath.Join(ts.Getenv("HOMES"), name))
	}
	return cmd
}

func output(ts *testscript.TestScript, name string, argv ...string) string {
	cmd := command(ts, name, argv...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		ts.Fatalf("%v: %v\n%s", argv, err, &stderr)
	}
	return string(out)
}

func await(ts *testscript.TestScript, what string, done func() bool) {
	for began := time.Now(); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Since(began) > patience {
			ts.Fatalf("no %s in %v", what, patience)
		}
	}
}

// startAgent is `agent NAME [FLAGS…]`. It sets $NAME to the agent's id.
func startAgent(ts *testscript.TestScript, _ bool, args []string) {
	name := args[0]
	cmd := command(ts, name, slices.Concat([]string{"zing", "agent", "--listen", "/ip4/127.0.0.1/tcp/0", "--slots", "1", "--donate", "always"}, args[1:])...)
	var log strings.Builder
	cmd.Stderr, cmd.WaitDelay = &log, patience
	ts.Check(cmd.Start())
	agents(ts)[name] = cmd
	ts.Defer(func() {
		stopAgent(cmd, syscall.SIGTERM)
		ts.Logf("log of %s:\n%s", name, &log)
		if strings.Contains(log.String(), "DATA RACE") || strings.Contains(log.String(), "panic:") {
			ts.Fatalf("agent %s has crashed or raced", name)
		}
	})
	await(ts, "answer from "+name, func() bool { return command(ts, name, "zing", "status").Run() == nil })
	var status struct{ ID string }
	ts.Check(json.Unmarshal([]byte(output(ts, name, "zing", "status", "--json")), &status))
	ts.Setenv(name, status.ID)
}

func stopAgent(cmd *exec.Cmd, how syscall.Signal) {
	if cmd.ProcessState == nil {
		_ = cmd.Process.Signal(syscall.SIGCONT)
		_ = cmd.Process.Signal(how)
		_ = cmd.Wait()
	}
}

// signalAgent is `signal NAME KILL|TERM|STOP`.
func signalAgent(ts *testscript.TestScript, _ bool, args []string) {
	cmd := agents(ts)[args[0]]
	if args[1] == "STOP" {
		ts.Check(cmd.Process.Signal(syscall.SIGSTOP))
		return
	}
	stopAgent(cmd, map[string]syscall.Signal{"KILL": syscall.SIGKILL, "TERM": syscall.SIGTERM}[args[1]])
}

// formCircle is `circle FOUNDER MEMBER…`.
func formCircle(ts *testscript.TestScript, _ bool, args []string) {
	for _, member := range args[1:] {
		output(ts, member, "zing", "join", strings.TrimSpace(output(ts, args[0], "zing", "invite")))
	}
	await(ts, "full circle", func() bool {
		return strings.Count(output(ts, args[0], "zing", "peers", "--json"), `"online": true`) == len(args)-1
	})
}

// runOn is `[!] on NAME ARGS…`: zing, with another agent's home.
func runOn(ts *testscript.TestScript, negated bool, args []string) {
	cmd := command(ts, args[0], append([]string{"zing"}, args[1:]...)...)
	cmd.Stdout, cmd.Stderr = ts.Stdout(), ts.Stderr()
	if err := cmd.Run(); (err != nil) != negated {
		ts.Fatalf("zing %v: error is %v", args[1:], err)
	}
}

// exits is `exits CODE PROGRAM ARGS…`.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	cmd := command(ts, "", args[1:]...)
	cmd.Stdout, cmd.Stderr = ts.Stdout(), ts.Stderr()
	_ = cmd.Run()
	if got := strconv.Itoa(cmd.ProcessState.ExitCode()); got != args[0] {
		ts.Fatalf("exit code is %s, want %s", got, args[0])
	}
}

// eventually is `eventually NAME PATTERN ARGS…`: it repeats a zing command until its output matches.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[1])
	await(ts, "match for "+args[1], func() bool {
		out, _ := command(ts, args[0], append([]string{"zing"}, args[2:]...)...).Output()
		return pattern.Match(out)
	})
}

// capture is `capture VARIABLE`: it keeps the last command's output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}

// ranOn is `ranon REPORT AGENT…`: just these agents ran the job's gridlets.
func ranOn(ts *testscript.TestScript, _ bool, args []string) {
	var report struct{ Gridlets []struct{ Peer string } }
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &report))
	var got, want []string
	for _, gridlet := range report.Gridlets {
		got = append(got, gridlet.Peer)
	}
	for _, name := range args[1:] {
		want = append(want, ts.Getenv(name))
	}
	slices.Sort(got)
	slices.Sort(want)
	if got = slices.Compact(got); !slices.Equal(got, want) {
		ts.Fatalf("gridlets ran on %v, want %v", got, want)
	}
}

// sameMedia is `samemedia A B`: both decode to the same pictures and sound at the same times.
func sameMedia(ts *testscript.TestScript, _ bool, args []string) {
	decode := func(file string) string {
		return output(ts, "", "ffmpeg", "-v", "error", "-i", "./"+file, "-map", "0", "-fps_mode", "passthrough", "-f", "framemd5", "-")
	}
	if a, b := decode(args[0]), decode(args[1]); a != b || strings.Count(a, "\n") < 20 {
		ts.Fatalf("%s and %s differ, or are empty:\n%.1500s\n%.1500s", args[0], args[1], a, b)
	}
}

// holds is `holds FOLDER NAME…`: in time, the folder has just these entries, hidden ones included.
func holds(ts *testscript.TestScript, _ bool, args []string) {
	want := slices.Sorted(slices.Values(args[1:]))
	await(ts, fmt.Sprintf("folder %s with just %v", args[0], want), func() bool {
		entries, _ := os.ReadDir(ts.MkAbs(args[0]))
		return slices.EqualFunc(entries, want, func(entry os.DirEntry, name string) bool { return entry.Name() == name })
	})
}
