package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	Init()
	os.Exit(m.Run())
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs installed programs in real sandboxes")
	}
}

// inBothModes runs a test with and without user namespaces.
func inBothModes(t *testing.T, test func(t *testing.T, mode string)) {
	skipIfShort(t)
	for _, mode := range []string{ModeNamespaces, ModeLandlock} {
		t.Run(mode, func(t *testing.T) { test(t, mode) })
	}
}

func newBox(t testing.TB, mode string, config Config) *Box {
	t.Helper()
	if config.Work == "" {
		config.Work = t.TempDir()
	}
	box, err := start(t.Context(), config, mode)
	must(t, err)
	t.Cleanup(func() { must(t, box.Close()) })
	return box
}

func script(text string, args ...string) Command {
	return Command{Path: "/bin/bash", Argv: append([]string{"bash", "-c", text, "bash"}, args...)}
}

// shell runs a script and returns all that it printed.
func shell(t testing.TB, box *Box, text string, args ...string) (string, Exit) {
	t.Helper()
	var printed strings.Builder
	var streams pipes
	command := script(text, args...)
	command.Stdout = streams.to(&printed)
	command.Stderr = command.Stdout
	exit, err := box.Run(t.Context(), command)
	must(t, streams.finish())
	must(t, err)
	return strings.TrimSpace(printed.String()), exit
}

func write(t testing.TB, path, text string, mode os.FileMode) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), mode))
	return path
}
