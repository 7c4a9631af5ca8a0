package home

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestMachinesThatShareAHomeHaveTheirOwnState(t *testing.T) {
	for _, earlier := range []bool{false, runtime.GOOS != "windows"} {
		shared := At(t.TempDir())
		if earlier {
			if err := os.WriteFile(shared.State(), nil, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		on := func(name string) Home {
			h, err := shared.forMachine(name)
			if err != nil {
				t.Fatal(err)
			}
			return h
		}
		a, b := on("a"), on("b")
		for _, place := range []func(Home) string{Home.State, Home.Socket, Home.Settings, Home.Scratch, Home.Jobs, Home.Journals} {
			if place(a) == place(b) || place(a) != place(on("a")) || place(b) != place(on("b")) {
				t.Errorf("the machines use %s and %s, or not always", place(a), place(b))
			}
		}
		if a.Descriptors() != b.Descriptors() || (a.State() == shared.State()) != earlier {
			t.Errorf("with earlier state %v, the homes are %+v and %+v", earlier, a, b)
		}
	}
	if onNetwork(filepath.Join(t.TempDir(), "not", "yet")) {
		t.Error("the temporary folder counts as another machine's")
	}
}
