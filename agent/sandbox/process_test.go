package sandbox

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// actMark makes the test binary play a command, since no other program is on every system.
const actMark = "--act"

func init() {
	runSelfTest()
	if len(os.Args) > 2 && os.Args[1] == actMark {
		syscall.Exit(play(os.Args[2], os.Args[3:]))
	}
}

func play(part string, args []string) int {
	switch part {
	case "tell":
		input, _ := io.ReadAll(os.Stdin)
		_, leftErr := os.Stat(filepath.Join(os.TempDir(), "left"))
		fmt.Printf("%q %s %s%s %v", args, input, os.Getenv("LANG"), os.Getenv("AGENT_SECRET"), leftErr == nil)
		_ = os.WriteFile(filepath.Join(os.TempDir(), "left"), nil, 0o600)
		return 7
	case "tick":
		for range time.Tick(5 * time.Millisecond) {
			fmt.Println()
		}
	case "parent":
		child := exec.Command(os.Args[0], actMark, "tick")
		child.Stdout = os.Stdout
		_ = child.Start()
		_, _ = io.ReadAll(os.Stdin)
	case "agent":
		box, _ := unconfined(Config{Work: args[0]})
		command := act("parent")
		command.Stdin, command.Stdout = os.Stdin, os.Stdout
		_, _ = box.Run(context.Background(), command)
	case "hog":
		for held, began := bytes.Repeat([]byte{1}, 200<<20), time.Now(); time.Since(began) < time.Minute; {
			_, _ = crc32.NewIEEE().Write(held)
		}
	}
	return 0
}

func act(words ...string) Command {
	self, _ := os.Executable()
	return Command{Path: self, Argv: append([]string{self, actMark}, words...)}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newProcessBox(t *testing.T, config Config) *ProcessBox {
	config.Work = t.TempDir()
	box, err := unconfined(config)
	must(t, err)
	t.Cleanup(func() { must(t, box.Close()) })
	return box
}

func pipe(t *testing.T) (reader, writer *os.File) {
	reader, writer, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { writer.Close(); reader.Close() })
	return reader, writer
}

// ticks has a value for each line, and is closed when no process is left to write one.
func ticks(reader io.Reader) <-chan struct{} {
	lines := make(chan struct{})
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(reader); scanner.Scan(); {
			lines <- struct{}{}
		}
	}()
	return lines
}

// awaitTicks reads ticks until they end, or until there is none for as long as pause.
func awaitTicks(t *testing.T, lines <-chan struct{}, pause time.Duration) (ended bool) {
	t.Helper()
	for deadline := time.After(time.Minute); ; {
		select {
		case _, more := <-lines:
			if !more {
				return true
			}
		case <-time.After(pause):
			return false
		case <-deadline:
			t.Fatal("a process goes on")
		}
	}
}

func TestProcessBoxPassesWordsAsTheyAre(t *testing.T) {
	t.Setenv("AGENT_SECRET", "secret")
	box, words := newProcessBox(t, Config{}), []string{"", `a "b" c\`, "$HOME & %PATH%", "é"}
	for range 2 {
		var said strings.Builder
		var streams pipes
		command := act(append([]string{"tell"}, words...)...)
		command.Env, command.Stdin, command.Stdout = []string{"LANG=C"}, streams.from(strings.NewReader("input")), streams.to(&said)
		exit, err := box.Run(t.Context(), command)
		must(t, errors.Join(err, streams.finish()))
		if want := fmt.Sprintf("%q input C false", words); exit.Code != 7 || said.String() != want {
			t.Errorf("it ended with %d and said %s, want %s", exit.Code, &said, want)
		}
	}
}

func TestAGroupStopsAndEndsTogether(t *testing.T) {
	for how, want := range map[string]error{"command": nil, "context": context.Canceled, "box": ErrClosed} {
		t.Run(how, func(t *testing.T) {
			box, command := newProcessBox(t, Config{}), act("parent")
			var input, output *os.File
			command.Stdin, input = pipe(t)
			output, command.Stdout = pipe(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			ended, lines := make(chan error, 1), ticks(output)
			go func() {
				_, err := box.Run(ctx, command)
				ended <- errors.Join(err, command.Stdout.Close())
			}()
			<-lines
			box.Freeze()
			awaitTicks(t, lines, 100*time.Millisecond)
			box.Thaw()
			if _, alive := <-lines; !alive {
				t.Fatal("it didn't outlast a freeze")
			}
			switch how {
			case "command":
				must(t, input.Close())
			case "context":
				box.Freeze()
				cancel()
			case "box":
				must(t, box.Close())
			}
			if gone, err := awaitTicks(t, lines, time.Hour), <-ended; !gone || !errors.Is(err, want) {
				t.Errorf("it ended with %v, want %v", err, want)
			}
		})
	}
}

func TestAGroupDiesWithItsAgent(t *testing.T) {
	agent := exec.Command(act().Path, actMark, "agent", t.TempDir())
	output, theirs := pipe(t)
	agent.Stdin, _ = pipe(t)
	agent.Stdout = theirs
	must(t, errors.Join(agent.Start(), theirs.Close()))
	lines := ticks(output)
	if _, alive := <-lines; !alive {
		t.Fatal("the command didn't start")
	}
	must(t, agent.Process.Kill())
	_ = agent.Wait() // It was killed.
	awaitTicks(t, lines, time.Hour)
}

func TestSelfTestCatchesAnOpenBox(t *testing.T) {
	err := selfTest(t.Context(), t.TempDir(), unconfined)
	for _, fault := range []string{"can read the owner's", "can write the owner's", "can make a file", "can connect"} {
		if err == nil || !strings.Contains(err.Error(), fault) {
			t.Errorf("got %v, want %q", err, fault)
		}
	}
}
