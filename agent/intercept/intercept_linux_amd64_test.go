package intercept

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"zing/agent/procfs"
)

// build is a followed shell. It holds cat and echo, and lets all else go.
type build struct {
	*testing.T
	tracer *Tracer
	pid    int
	held   chan *Process
	output *bufio.Reader
}

// start runs a script, and then prints its exit code.
func start(t *testing.T, script string) *build {
	b := &build{T: t, held: make(chan *Process, 8)}
	b.tracer = New(Config{Serve: func(p *Process) { b.held <- p }, Choose: func(argv []string, _ string) Action {
		return map[string]Action{"sh": Follow, "cat": Hold, "echo": Hold}[filepath.Base(argv[0])]
	}})
	t.Cleanup(b.tracer.Close)
	cmd := exec.CommandContext(t.Context(), "sh", "-c", `sh -c 'echo $$; read go; exec sh -c "$0"' "$0"; echo "exit $?"`, script)
	cmd.Dir = "/"
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	b.check(cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	b.output = bufio.NewReader(stdout)
	_, err := fmt.Fscanln(b.output, &b.pid)
	b.check(err)
	b.check(b.tracer.Follow(b.pid, b.pid))
	b.check(stdin.Close())
	return b
}

func (b *build) check(err error) {
	if b.Helper(); err != nil {
		b.Fatal(err)
	}
}

func (b *build) prints(want string) {
	b.Helper()
	if got, _ := io.ReadAll(b.output); string(got) != want {
		b.Errorf("it printed %q, want %q", got, want)
	}
}

func (b *build) await(what string, holds func() bool) {
	b.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatal("no " + what)
		}
	}
}

func TestAHeldProgramIsDescribed(t *testing.T) {
	b := start(t, `cd /usr; umask 027; A='b c' /bin/cat '' "it's" </dev/null 2>&1 7</dev/null`)
	p := <-b.held
	r, err := p.Describe()
	b.check(err)
	if !slices.Equal(r.Argv, []string{"/bin/cat", "", "it's"}) || !slices.Contains(r.Env, "A=b c") || r.Dir != "/usr" || r.Umask != 0o027 ||
		r.Files.Input || !r.Files.Merged || !slices.Contains(r.Files.Inherited, 7) {
		t.Errorf("%+v", r)
	}
	fmt.Fprintln(p.Stdout, "from afar")
	p.Exit(3)
	b.prints("from afar\nexit 3\n")
}

func TestAHeldProgramResumesOrIsReplaced(t *testing.T) {
	b := start(t, `/bin/echo one; /bin/echo two; /bin/echo three; /bin/echo four`)
	(<-b.held).Resume()
	(<-b.held).Exec("/bin/sh", []string{"sh", "-c", `echo "$A" $#`, "", "", ""}, []string{"A=b c"})
	(<-b.held).Exec("/bin/sh", append([]string{"sh", "-c", "echo $#"}, slices.Repeat([]string{"word"}, 50_001)...), nil)
	(<-b.held).Exec("/nonesuch", []string{"x"}, nil)
	b.prints("one\nb c 2\n50000\nexit 126\n")
}

func TestOtherProgramsAreNotTraced(t *testing.T) {
	start(t, `grep TracerPid /proc/self/status`).prints("TracerPid:\t0\nexit 0\n")
}

func TestASignalWaitsForAHeldProgram(t *testing.T) {
	b := start(t, `trap '' HUP; exec /bin/echo never`)
	p := <-b.held
	for _, step := range [][2]syscall.Signal{{syscall.SIGWINCH, 0}, {syscall.SIGHUP, 0}, {syscall.SIGTERM, syscall.SIGTERM}} {
		if b.check(syscall.Kill(p.ID, step[0])); p.Pending() != step[1] {
			t.Errorf("after %v, %v is pending", step[0], p.Pending())
		}
	}
	p.Exit(0)
	b.prints("exit 143\n")
}

func TestAFollowedProgramStopsAndGoesOn(t *testing.T) {
	b := start(t, `trap 'echo caught' USR1; kill -USR1 $$; kill -STOP $$; echo on`)
	if line, _ := b.output.ReadString('\n'); line != "caught\n" {
		t.Fatal(line)
	}
	b.await("stop", func() bool { return strings.Contains(procfs.Read(b.pid, "status"), "stop") })
	time.Sleep(50 * time.Millisecond)
	if !strings.Contains(procfs.Read(b.pid, "status"), "stop") {
		t.Error("it went on by itself")
	}
	b.check(syscall.Kill(b.pid, syscall.SIGCONT))
	b.prints("on\nexit 0\n")
}

func TestABuildOutlivesItsTracer(t *testing.T) {
	b := start(t, `/bin/echo one; /bin/echo two`)
	<-b.held
	b.tracer.Close()
	b.prints("one\ntwo\nexit 0\n")
}

func TestTheTracersOwnChildIsNotFollowed(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "sleep", "20")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	if New(Config{}).Follow(cmd.Process.Pid, cmd.Process.Pid) == nil {
		t.Error("it is followed")
	}
}

// Only root can make such programs, and only another user can lack their privileges.
func TestPrivilegedProgramsKeepTheirPrivileges(t *testing.T) {
	const variable, nobody = "ZING_TEST_PRIVILEGED", 65534
	if dir := os.Getenv(variable); dir != "" {
		start(t, "cd "+dir+"; ./readable -u; ./unreadable -u; ./ordinary -u; ./group -g").prints("0\n0\n65534\n0\nexit 0\n")
		return
	} else if os.Geteuid() != 0 {
		t.Skip("it needs root")
	}
	b := build{T: t}
	dir := t.TempDir()
	b.check(os.Chmod(filepath.Dir(dir), 0o755))
	b.check(os.Chmod(dir, 0o755))
	self, err := os.Executable()
	b.check(err)
	for _, file := range [][3]string{{"4755", "/usr/bin/id", "readable"}, {"4711", "/usr/bin/id", "unreadable"}, {"711", "/usr/bin/id", "ordinary"}, {"2755", "/usr/bin/id", "group"}, {"755", self, "test"}} {
		b.check(exec.Command("install", "-m", file[0], file[1], filepath.Join(dir, file[2])).Run())
	}
	again := exec.Command(filepath.Join(dir, "test"), "-test.v", "-test.timeout=1m")
	again.Dir, again.Env = dir, append(os.Environ(), variable+"="+dir)
	again.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if printed, err := again.CombinedOutput(); err != nil || !strings.Contains(string(printed), "--- PASS: "+t.Name()) {
		t.Errorf("%v\n%s", err, printed)
	}
}
