package sandbox

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"zing/agent/procfs"
	"zing/gridlet"
)

// patience is far more than anything takes, for the sake of loaded machines.
const patience = time.Minute

// brood leaves processes in the background, in other groups and orphaned, and then prints a line.
const brood = `set -m; sleep 600 & (setsid sleep 600 &); (trap '' TERM HUP; sleep 600 &); echo started;`

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never " + what)
		}
	}
}

// background starts a script and waits for its first line. The rest of its output ends with its last process.
func background(ctx context.Context, t testing.TB, box *Box, text string) (rest io.Reader, ended <-chan error) {
	reader, writer, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { reader.Close() })
	must(t, reader.SetDeadline(time.Now().Add(patience)))
	command, result := script(text), make(chan error, 1)
	command.Stdout = writer
	go func() {
		_, err := box.Run(ctx, command)
		result <- errors.Join(err, writer.Close())
	}()
	lines := bufio.NewReader(reader)
	_, err = lines.ReadString('\n')
	must(t, err)
	return lines, result
}

func TestExitsAndEnvironment(t *testing.T) {
	skipIfShort(t)
	t.Setenv("SECRET", "1")
	inBothModes(t, func(t *testing.T, mode string) {
		box := newBox(t, mode, Config{})
		for text, want := range map[string]int{"exit 7": 7, "kill -SEGV $$": 139, `test -z "$SECRET" -a "$LANG" = C.UTF-8`: 0} {
			if _, exit := shell(t, box, text); exit.Code != want || exit.CPU == 0 {
				t.Errorf("`%s` gave %+v", text, exit)
			}
		}
		if _, err := box.Run(t.Context(), Command{Path: "/bin/nonesuch"}); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a missing program gave %v", err)
		}
		long := strings.Repeat("x", 100_000)
		if printed, _ := shell(t, box, `echo ${#5} "$6"`, long, long, long, long, long, "\xff"); printed != "100000 \xff" {
			t.Errorf("printed %q", printed)
		}
	})
}

func TestTempIsEmptiedBetweenCommands(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		kept := write(t, t.TempDir()+"/kept", "", 0o600)
		box := newBox(t, mode, Config{Read: []string{kept}})
		for _, mess := range []string{
			`mkdir -p ~/a/b; chmod 0 ~/a ~; touch /dev/shm/zing-left`, `rmdir ~; ln -s "${1%/*}" ~`, `rmdir ~; mkfifo ~`,
		} {
			shell(t, box, mess, kept)
			if printed, exit := shell(t, box, `ls -A "$TMPDIR" && touch ~/new && test -e "$1" -a ! -e /dev/shm/zing-left`, kept); printed != "" || exit.Code != 0 {
				t.Errorf("after `%s`: %q, %+v", mess, printed, exit)
			}
		}
	})
}

func TestTreeEndsWithItsCommandContextOrBox(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		box := newBox(t, mode, Config{Guest: true})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for _, c := range []struct {
			ctx  context.Context
			last string
			end  func()
			want error
		}{
			{ctx, "true", func() {}, nil},
			{ctx, "sleep 600", func() { box.Freeze(); cancel() }, context.Canceled},
			{t.Context(), "sleep 600", func() { must(t, box.Close()) }, ErrClosed},
		} {
			_, ended := background(c.ctx, t, box, brood+c.last)
			c.end()
			if err, left := <-ended, box.tree.members(); !errors.Is(err, c.want) || len(left) > 0 {
				t.Errorf("got %v with %v left, want %v", err, left, c.want)
			}
			box.Thaw()
		}
	})
}

func TestTreeDiesWithItsAgent(t *testing.T) {
	skipIfShort(t)
	const modeName, workName = "ZING_TEST_MODE", "ZING_TEST_WORK"
	if mode := os.Getenv(modeName); mode != "" {
		box := newBox(t, mode, Config{Work: os.Getenv(workName), Guest: true})
		command := script(brood + "sleep 600")
		command.Stdout = os.Stdout
		_, err := box.Run(t.Context(), command)
		t.Fatal("the command ended: ", err)
	}
	inBothModes(t, func(t *testing.T, mode string) {
		agent := exec.Command("/proc/self/exe", "-test.run", "TestTreeDiesWithItsAgent")
		agent.Env = []string{modeName + "=" + mode, workName + "=" + t.TempDir()}
		printed, err := agent.StdoutPipe()
		must(t, err)
		must(t, agent.Start())
		must(t, printed.(*os.File).SetDeadline(time.Now().Add(patience)))
		lines := bufio.NewReader(printed)
		first, _ := lines.ReadString('\n')
		must(t, agent.Process.Kill())
		if _, err := io.ReadAll(lines); err != nil || first != "started\n" {
			t.Errorf("after %q, the tree still holds its output open: %v", first, err)
		}
		_ = agent.Wait()
	})
}

func TestTreeDiesWithItsLauncher(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		for _, guest := range []bool{false, true} {
			box := newBox(t, mode, Config{Guest: guest})
			rest, ended := background(t.Context(), t, box, brood+"sleep 600")
			must(t, unix.Kill(box.tree.launcher, unix.SIGKILL))
			if err := <-ended; !errors.Is(err, ErrClosed) {
				t.Errorf("got %v", err)
			}
			_, err := io.ReadAll(rest)
			must(t, err)
		}
	})
}

func TestOtherGuestsAreOutOfReach(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		box, other := newBox(t, mode, Config{Guest: true}), newBox(t, mode, Config{Guest: true})
		background(t.Context(), t, other, "echo; exec sleep 600")
		other.Freeze()
		allFail(t, box, []string{`kill -0 $1`, `kill -0 -- -$1`, inPython(`os.setpgid(0, int(a[0]))`), `kill -0 $2`},
			strconv.Itoa(other.tree.members()[0]), strconv.Itoa(other.tree.session))
		if len(other.tree.members()) != 1 || box.tree.session != other.tree.session {
			t.Errorf("the other box has %v; the sessions are %d and %d", other.tree.members(), box.tree.session, other.tree.session)
		}
	})
}

func TestFreezeAndThaw(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		box := newBox(t, mode, Config{})
		_, ended := background(t.Context(), t, box, brood+`while test ! -e go; do :; done`)
		box.Freeze()
		eventually(t, "frozen", func() bool {
			for _, pid := range box.tree.members() {
				if status := procfs.Read(pid, "status"); !strings.Contains(status, "(stopped)") && !strings.Contains(status, "(zombie)") {
					return false
				}
			}
			return true
		})
		write(t, box.setup.Layout.Work+"/go", "", 0o600)
		select {
		case err := <-ended:
			t.Fatalf("it went on while frozen: %v", err)
		case <-time.After(2 * watchInterval):
		}
		box.Thaw()
		must(t, <-ended)
	})
}

func TestCaps(t *testing.T) {
	skipIfShort(t)
	limits := Limits{Memory: 48 << 20, Processes: 16, Scratch: 4 << 20, FileSize: 3 << 20}
	inBothModes(t, func(t *testing.T, mode string) {
		for text, want := range map[string]string{
			inPython(`import time; x = b"x" * (64 << 20); time.sleep(600)`):                        LimitMemory,
			inPython(`import time; x = b"x" * (24 << 20); os.fork(); os.fork(); time.sleep(0.3)`):  "",
			`for i in {1..20}; do sleep 600 & done; wait`:                                          LimitProcesses,
			`mkdir d; for f in d/{a,b,c}; do head -c 2M /dev/zero >$f; done; chmod 0 d; sleep 600`: LimitScratch,
			`exec 3>a 4>b; rm a b; head -c 3M /dev/zero >&3; head -c 3M /dev/zero >&4; sleep 600`:  LimitScratch,
			`head -c 5M /dev/zero >a`: LimitFileSize,
		} {
			box := newBox(t, mode, Config{Limits: limits})
			if printed, exit := shell(t, box, text); exit.Limit != want || (exit.Code == 0) != (want == "") {
				t.Errorf("`%s` gave %+v, want the limit %q: %s", text, exit, want, printed)
			}
			must(t, errors.Join(box.Close(), RemoveAll(box.setup.Layout.Work)))
		}
	})
}

func TestGuestsKeepTheLowestPriority(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		box := newBox(t, mode, Config{Guest: true})
		printed, _ := shell(t, box, `chrt -o -p 0 $$; renice -n 0 -p $$; ionice -c 2 -p $$; chrt -p $$; nice; ionice`)
		if !strings.Contains(printed, "SCHED_IDLE") || !strings.HasSuffix(printed, "\n19\nidle") {
			t.Errorf("printed %q", printed)
		}
		eventually(t, "in the least autogroup", func() bool {
			group := procfs.Read(box.tree.launcher, "autogroup")
			return group == "" || strings.HasSuffix(group, "nice 19\n")
		})
	})
}

func TestRunner(t *testing.T) {
	dir, input := t.TempDir(), write(t, t.TempDir()+"/input", "file ", 0o600)
	var printed strings.Builder
	code, err := Runner{}.Run(t.Context(), gridlet.Run{
		Argv: []string{"sh", "-c", `cat "$0" -; echo $LANG >/dev/stderr; exit 3`, input}, Env: []string{"LANG=C"},
		Dir: dir, Read: []string{input}, Stdin: strings.NewReader("stdin "), Stdout: &printed, Stderr: &printed,
	})
	if left, _ := os.ReadDir(dir); code != 3 || err != nil || printed.String() != "file stdin C\n" || len(left) > 0 {
		t.Errorf("got %d, %v, %q and left %v", code, err, printed.String(), left)
	}
	if _, err := (Runner{Env: []string{"PATH=.:" + dir}}).Run(t.Context(), gridlet.Run{Argv: []string{"sh"}}); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("a program off the PATH gave %v", err)
	}
}

func cpuTime(who int) time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(who, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func BenchmarkStart(b *testing.B) {
	for _, mode := range []string{ModeNamespaces, ModeLandlock} {
		b.Run(mode, func(b *testing.B) {
			config := Config{Work: b.TempDir(), Programs: []string{"/bin/echo"}}
			for b.Loop() {
				box, err := start(b.Context(), config, mode)
				must(b, err)
				must(b, box.Close())
			}
		})
	}
}

// BenchmarkRun reports the processor time of agent, launcher and command together.
func BenchmarkRun(b *testing.B) {
	for _, mode := range []string{"plain", ModeNamespaces, ModeLandlock} {
		b.Run(mode, func(b *testing.B) {
			used := func() time.Duration { return cpuTime(unix.RUSAGE_SELF) + cpuTime(unix.RUSAGE_CHILDREN) }
			run, finish := func() error { return (&exec.Cmd{Path: "/bin/echo", Env: []string{"LANG=C.UTF-8"}}).Run() }, func() {}
			if mode != "plain" {
				box := newBox(b, mode, Config{Limits: Limits{Memory: 1 << 30, Scratch: 1 << 30}})
				run = func() error {
					_, err := box.Run(b.Context(), Command{Path: "/bin/echo", Argv: []string{"echo"}})
					return err
				}
				finish = func() {
					must(b, box.Close())
					eventually(b, "reaped", func() bool { return procfs.Read(box.tree.launcher, "status") == "" })
				}
			}
			before := used()
			for b.Loop() {
				must(b, run())
			}
			finish()
			b.ReportMetric(float64((used()-before).Microseconds())/float64(b.N), "cpu-µs/op")
		})
	}
}
