//go:build linux

package main

import (
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"early.zing/call"
	"pgregory.net/rapid"

	"zing/agent/home"
)

// The module early.zing is tested here, since `./...` leaves it out.

func TestCallsStartBeforeTheLibraries(t *testing.T) {
	listing, err := exec.Command("go", "list", "-deps", "early.zing/hook").Output()
	if err != nil {
		t.Fatal(err)
	}
	if slices.Contains(strings.Fields(string(listing)), "unicode") {
		t.Error("the hook depends on unicode, so every call would wait for the libraries to be initialised")
	}
}

func TestWhichCommandLinesAreCalls(t *testing.T) {
	for line, want := range map[string]string{
		"zing cc -c a.c": "cc -c a.c", "/bin/zing -- ./s -q": "./s -q", "zing run -q -- jobs": "quiet jobs", "zing -q cc": "quiet cc", "zing run cc": "cc",
		"zing": "", "zing jobs": "", "zing run": "", "zing --": "", "zing --help": "", "zing run --detach -- cc": "", "zing-sandbox cc": "",
		"zing --shim /etc/passwd": "",
	} {
		argv, quiet := call.Parse(strings.Fields(line))
		if quiet && argv != nil {
			argv = append([]string{"quiet"}, argv...)
		}
		if got := strings.Join(argv, " "); got != want {
			t.Errorf("%s is the call %q, want %q", line, got, want)
		}
	}
}

func TestCallsFindTheHome(t *testing.T) {
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "ZING_HOME"} {
		env := map[string]string{"HOME": "/home/a", name: "/" + name}
		for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "ZING_HOME"} {
			t.Setenv(name, env[name])
		}
		at, err := home.Find()
		if got := call.SocketIn(func(name string) string { return env[name] }); err != nil || got != at.CallSocket() {
			t.Errorf("by %s, calls go to %s and the agent is at %s (%v)", name, got, at.CallSocket(), err)
		}
	}
}

func TestARequestSurvivesTheSocket(t *testing.T) {
	word := rapid.StringMatching(`[^\x00]{0,8}`)
	rapid.Check(t, func(t *rapid.T) {
		sent := call.Request{
			Argv: rapid.SliceOfN(word, 1, 9).Draw(t, "argv"), Env: rapid.SliceOfN(word, 1, 9).Draw(t, "env"), Dir: word.Draw(t, "dir"), Quiet: rapid.Bool().Draw(t, "quiet"),
			Files: call.Files{Terminal: rapid.Make[[3]bool]().Draw(t, "terminal"), Inherited: rapid.SliceOfN(rapid.Int(), 1, 3).Draw(t, "inherited")},
		}
		var got call.Request
		if err := call.Decode(call.Encode(&sent), &got); err != nil || !reflect.DeepEqual(got, sent) {
			t.Fatalf("got %+v (%v)", got, err)
		}
	})
}

func FuzzRequest(f *testing.F) {
	f.Add(call.Encode(&call.Request{Argv: []string{"cc", ""}, Env: []string{"A=b"}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second call.Request
		if call.Decode(data, &first) == nil && (call.Decode(call.Encode(&first), &second) != nil || !reflect.DeepEqual(first, second)) {
			t.Fatalf("%+v became %+v", first, second)
		}
	})
}
