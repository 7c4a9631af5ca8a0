package viewfs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"zing/agent/sandbox"
	"zing/agent/view"
	"zing/agent/view/chunks"
	"zing/agent/view/mirror"
	"zing/gridlet"
	"zing/gridlet/plain"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pair is a submitter and a donor that last across jobs.
type pair struct {
	t       testing.TB
	dir     string
	env     []string
	library *view.Library
	cache   *chunks.Cache
	mirrors mirror.Set
	// received counts the bytes that the donor got.
	received atomic.Int64
}

func newPair(t testing.TB, prepare string) *pair {
	if testing.Short() {
		t.Skip("it needs FUSE and installed programs")
	}
	p := &pair{t: t, dir: filepath.Join(t.TempDir(), "work"), library: view.NewLibrary(t.TempDir())}
	p.env = []string{"PATH=/usr/bin:/bin", "HOME=" + t.TempDir()}
	p.cache = chunks.New(t.TempDir(), func() int64 { return 4 << 30 })
	must(t, os.Mkdir(p.dir, 0o755))
	p.here(prepare)
	return p
}

func (p *pair) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = p.dir, p.env
	return cmd
}

func (p *pair) here(script string) string {
	p.t.Helper()
	printed, err := p.command("/bin/sh", "-ec", script).CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s: %v: %s", script, err, printed)
	}
	return string(printed)
}

type counted struct {
	net.Conn
	bytes *atomic.Int64
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.bytes.Add(int64(n))
	return n, err
}

type job struct {
	*pair
	view   *view.View
	mirror *mirror.Mirror
	box    *Box
	// briefed gives its tickets a brief.
	briefed      bool
	memory, room int64
	// groups, if set, stand in for the user's.
	groups []int
}

func (p *pair) job(program string, with ...string) *job {
	if !filepath.IsAbs(program) {
		program = filepath.Join(p.dir, program)
	}
	j := &job{pair: p, view: p.library.Open(view.Config{Dir: p.dir, Env: p.env, ViewSpec: gridlet.ViewSpec{Program: program, With: with}})}
	ours, theirs := net.Pipe()
	go func() { _ = p.library.Serve(ours, "donor") }()
	j.mirror = p.mirrors.Open(counted{theirs, &p.received}, mirror.Config{Token: j.view.Setup().Token, Submitter: "submitter", Cache: p.cache})
	p.t.Cleanup(j.close)
	return j
}

func (j *job) close() {
	if j.box != nil {
		must(j.t, j.box.Close())
	}
	j.mirror.Close()
	must(j.t, j.view.Close())
}

type result struct {
	Outcome
	printed string
	code    int
	void    *view.Void
}

func (j *job) run(args ...string) (r result) {
	j.t.Helper()
	task, setup := j.view.Grant(gridlet.Naming{Words: args}), j.view.Setup()
	defer j.view.Release(task.Ticket.Grant)
	if j.groups != nil {
		setup.Groups = j.groups
	}
	if j.briefed {
		j.view.Brief(&task.Ticket, "donor")
	}
	var err error
	if j.box != nil && !j.box.Suits(task.Ticket) {
		err, j.box = j.box.Close(), nil
	}
	if j.box == nil && err == nil {
		config := Config{Mirror: j.mirror, Setup: setup, Owners: task.Ticket.Owners, Layer: j.t.TempDir(), Room: cmp.Or(j.room, 4<<20)}
		j.box, err = Start(j.t.Context(), sandbox.Config{}, config)
	}
	must(j.t, err)
	reader, writer, err := os.Pipe()
	must(j.t, err)
	defer reader.Close()
	printed := make(chan []byte)
	go func() {
		text, _ := io.ReadAll(reader)
		printed <- text
	}()
	exit, outcome, err := j.box.Attempt(j.t.Context(), task.Ticket, sandbox.Command{
		Path: setup.Program, Argv: append([]string{setup.Program}, args...), Env: task.Env, Dir: setup.Dir, Stdout: writer, Stderr: writer}, j.memory)
	must(j.t, errors.Join(err, writer.Close()))
	_, void := j.view.Verify(task.Ticket, outcome.Report, nil)
	return result{outcome, string(<-printed), exit.Code, void}
}

func (j *job) expect(want string, args ...string) result {
	j.t.Helper()
	r := j.run(args...)
	if r.void != nil || r.code != 0 || r.printed != want {
		j.t.Fatalf("%q: exit %d, void %+v, printed %q, want %q", args, r.code, r.void, r.printed, want)
	}
	return r
}

// teach runs a command here, traced.
func (j *job) teach(args ...string) string {
	cmd := j.command(append([]string{j.view.Setup().Program}, args...)...)
	grant := j.view.Grant(gridlet.Naming{Words: args}).Ticket.Grant
	release, err := sandbox.Trace(cmd, func(path string, use gridlet.Use) { j.view.Lessons.Learn(path, use&gridlet.Reads != 0, grant) })
	must(j.t, err)
	var printed strings.Builder
	cmd.Stdout, cmd.Stderr = &printed, &printed
	must(j.t, cmd.Start())
	plain.AwaitExit(cmd.Process.Pid)
	err = cmd.Wait()
	release()
	must(j.t, err)
	return printed.String()
}

func (r result) describe(dir string) string {
	var lines []string
	for _, name := range r.Removed {
		lines = append(lines, "-"+name)
	}
	for _, change := range r.Changes {
		content, _ := os.ReadFile(change.Content)
		content = append(content, change.Inline...)
		lines = append(lines, fmt.Sprintf("%s %v %s%s", change.Path, change.Mode, strings.Join(strings.Fields(string(content)), ","), change.Target))
	}
	return strings.ReplaceAll(strings.Join(lines, "; "), dir+"/", "")
}

func TestATaskSeesTheSubmittersMachine(t *testing.T) {
	p := newPair(t, `mkdir in; echo a > in/a; ln -s a in/b; chmod 640 in/a`)
	const script = `id -un; uname -n; pwd; date -d @0; cat "$0"/b; ls -l --full-time "$0"; find "$0"; test -e missing || echo none`
	p.job("/bin/sh").expect(p.here("sh -c '"+script+"' in"), "-c", script, "in")
}

func TestWritesComeBackAndDoNotOutlastTheAttempt(t *testing.T) {
	p := newPair(t, `mkdir d d/e; echo 1 > d/log; echo 2 > d/old; echo 3 > d/e/f; echo 4 > d/mode; echo 5 > d/swap`)
	j := p.job("/bin/sh", "d")
	const script = `cd d; cat log; echo x >> log; mv old new; rm -r e; mkdir -m 700 m; echo y > m/y; ln -s y m/l; chmod 600 mode
		echo z > t; mv t swap; echo gone > t; rm t; mkdir -p ~/.cache/c; echo c > ~/.cache/c/c; cat log; ls | sort | xargs`
	const want = "-d/swap; -d/old; -d/e; d/log -rw-r--r-- 1,x; d/m drwx------ ; d/m/l Lrwxrwxrwx y; d/m/y -rw-r--r-- y; " +
		"d/mode -rw------- 4; d/new -rw-r--r-- 2; d/swap -rw-r--r-- z"
	for range 2 {
		if got := j.expect("1\n1\nx\nlog m mode new swap\n", "-ec", script).describe(p.dir); got != "-d/e/f; "+want {
			t.Errorf("changes: %s", got)
		}
	}
}

func TestAFileIsTheSameInMemoryAndOnDisk(t *testing.T) {
	const script = `import os, random, sys
random.seed(int(sys.argv[1]))
files = [open(name, "r+b" if name == "old" else "w+b", buffering=0) for name in ("old", "a", "b")]
for _ in range(200):
    f, at, size = random.choice(files), random.randrange(9000), random.randrange(3000)
    if size % 5: os.pwrite(f.fileno(), random.randbytes(size), at)
    else: f.truncate(at)
    if size % 7 == 0: os.posix_fadvise(f.fileno(), 0, 0, os.POSIX_FADV_DONTNEED); print(sum(os.pread(f.fileno(), 9000, 0)))`
	p := newPair(t, "seq 2000 > old")
	j := p.job("/usr/bin/python3", "old")
	for seed, memory := range []int64{0, 5000, 30_000, 1 << 20} {
		j.memory = memory
		r := j.run("-c", script, fmt.Sprint(seed))
		here, err := p.command("/usr/bin/python3", "-c", script, fmt.Sprint(seed)).Output()
		if must(t, err); r.void != nil || r.printed != string(here) || len(r.Changes) != 3 {
			t.Fatalf("with %d bytes: void %+v, %d changes, printed %q", memory, r.void, len(r.Changes), r.printed)
		}
		for _, change := range r.Changes {
			got, _ := os.ReadFile(change.Content)
			if want, _ := os.ReadFile(change.Path); !slices.Equal(append(got, change.Inline...), want) {
				t.Errorf("with %d bytes, %s differs", memory, change.Path)
			}
		}
		j.view.Invalidate()
	}
}

func TestTheKernelKeepsNoListingOrMissOfAnEarlierAttempt(t *testing.T) {
	p := newPair(t, `mkdir d; touch d/a`)
	j := p.job("/bin/sh", "d")
	const script = `echo d/*; test -e d/b || echo none`
	j.expect("d/a\nnone\n", "-c", script)
	p.here(`touch d/b`)
	if r := j.run("-c", script); r.void == nil && r.printed != "d/a d/b\n" {
		t.Fatalf("an old answer counted: %q", r.printed)
	}
	j.expect("d/a d/b\n", "-c", script)
}

func TestAListingHoldsWhileItsFolderChanges(t *testing.T) {
	p := newPair(t, `mkdir d; cd d; seq -f %040g 3000 | xargs touch`)
	j := p.job("/usr/bin/python3", "d")
	// The second pass lists a folder that the first has changed, and the inner listing makes the kernel drop the outer.
	const script = `import os
for _ in 1, 2:
    seen = 0
    for entry in os.scandir("d"):
        os.rename(entry.path, entry.path + "x")
        seen += 1
        if seen % 1000 == 1: os.listdir("d")
    print(seen)`
	for range 2 {
		j.expect("3000\n3000\n", "-I", "-c", script)
	}
}

func TestAnAttemptThatSawOtherwiseIsVoid(t *testing.T) {
	p := newPair(t, `echo s > .secret; mkdir named private; ln -s ../.secret named/out; echo 1 > a; ln a b; echo s > "$HOME/.netrc"`)
	must(t, syscall.Setxattr(p.dir+"/named", "user.note", []byte("x"), 0))
	j := p.job("/bin/bash", "named", "a")
	for script, why := range map[string]string{
		`cat .secret || true`:                  "--with .secret",
		`test -e .secret || true`:              "--with .secret",
		`cat named/out`:                        "--with .secret",
		`cat ~/.netrc`:                         ".netrc",
		`echo *`:                               "--with .",
		`echo x > .secret`:                     "--with .secret",
		`cp -a named copy`:                     "extended attributes",
		`chmod g+s named`:                      "special permissions",
		`mkdir named/new; chmod g+s named/new`: "special permissions",
		`echo 2 >> a`:                          "several names",
		`true 3<>/dev/tcp/127.0.0.1/9; true`:   "the network",
		`setsid -w true; true`:                 "a session",
		`chown 12345 named 2>/dev/null; true`:  "chown",
	} {
		if r := j.run("-c", script); r.void == nil || !r.void.Here || !strings.Contains(r.void.Why, why) || strings.Contains(r.printed, "s\n") {
			t.Errorf("%s: void %+v, printed %q", script, r.void, r.printed)
		}
	}
	j.expect("fine\n", "-c", "cat .absent 2>/dev/null || echo fine")
}

func TestAFileThatIsTakenForATemporaryOneVoidsOneAttempt(t *testing.T) {
	p := newPair(t, "mkdir ../temp; echo here > ../temp/c.x")
	temp := filepath.Join(filepath.Dir(p.dir), "temp")
	p.env = append(p.env, "TMPDIR="+temp)
	j := p.job("/bin/sh", filepath.Join(temp, "c.x"))
	j.briefed = true
	const look = `cd $TMPDIR; cat $0.x 2>/dev/null || echo none`
	j.expect("none\n", "-c", look, "a")
	j.expect("none\n", "-c", look, "b")
	if r := j.run("-c", look, "c"); r.void == nil || r.void.Here {
		t.Errorf("printed %q, void %+v", r.printed, r.void)
	}
	j.expect("here\n", "-c", look, "c")
}

func TestOnlyADenseFileComesBack(t *testing.T) {
	j := newPair(t, "true").job("/bin/sh")
	j.room = 64 << 20
	j.expect("", "-c", "head -c 9M /dev/zero > dense")
	if r := j.run("-c", "truncate -s 40M sparse; echo >> sparse"); r.void == nil || !strings.Contains(r.void.Why, "sparse") {
		t.Errorf("void %+v", r.void)
	}
}

func TestFilesShowTheirTrueOwners(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	p := newPair(t, `mkdir d d/group; cd d; echo 1 > mine; echo 2 > theirs; ln -s theirs link
		chown 4000000000:1 theirs; chown -h 2:3 link; chgrp 5 group; chmod g+s group`)
	j := p.job("/bin/sh", "d")
	j.expect("1\n0\n", "-c", "cat d/mine; stat -c %u d/mine")
	if j.box.files.config.Owners {
		t.Error("a task that met only its own files pays for showing owners")
	}
	if r := j.run("-c", "cd d; stat -c %u theirs"); r.void == nil || r.void.Here {
		t.Fatalf("printed %q, void %+v", r.printed, r.void)
	}
	for _, script := range []string{
		`stat -c '%x %z' theirs; stat -c '%n %u %g %s %Y %Z' *; stat -L -c %u link; stat -c %u - < theirs; ls -ln theirs link; ls -l theirs`,
		`for f in * missing ""; do test -O "$f" && echo O; test -G "$f" && echo G; done; find . -uid +0 | sort; cat theirs`,
		`tar --numeric-owner --sort name -cf - . | cksum`,
		`python3 -I -c 'import os; s = os.fstat(os.open("theirs", 0)); print(s.st_uid, os.lstat("link").st_gid, os.stat("theirs", dir_fd=os.open(".", 0)).st_gid)'`,
		`cd group; touch new; chmod 600 new; stat -c %u:%g new; rm new`,
	} {
		j.expect(p.here("set +e; cd d; "+script), "-c", "cd d; "+script)
	}
	if r := j.run("-c", "cp -p d/theirs copy"); r.void == nil || !r.void.Here {
		t.Errorf("a copy kept its owner: void %+v", r.void)
	}
	p.job("/usr/bin/stat").expect("5\n", "-c", "%g", "d/group")
	const makes = "cd d; cd group; touch new; stat -c %g new"
	if r := p.job("/bin/sh", "d").run("-c", makes); r.void == nil || r.void.Here {
		t.Errorf("printed %q, void %+v", r.printed, r.void)
	}
	p.dir += "/d/group"
	p.job("/bin/sh").expect("5\n", "-c", "touch new; stat -c %g new")
}

func TestFilesShowTheirTrueTimesAndRoom(t *testing.T) {
	p := newPair(t, `mkdir d; cd d; echo 1 > small; echo true > run.sh; truncate -s 9M sparse; ln -s small link
		touch -m -d 2003-04-05 *; touch -a -d '1960-01-02 03:04:05.6' small run.sh`)
	const script = `stat -c '%n %x %y %z %b' d/small d/run.sh d/sparse; du -a d; find d -type f -atime +9000`
	want := p.here(script)
	p.job("/bin/sh", "d").expect(want, "-c", script)
	if after := p.here(script); after != want {
		t.Errorf("looking at the files changed them from %q to %q", want, after)
	}
}

func TestATaskHasTheSubmittersGroups(t *testing.T) {
	j := newPair(t, "").job("/usr/bin/python3")
	j.groups = []int{7, 3000}
	j.expect("[7, 3000]\n", "-I", "-c", "import os; print(os.getgroups())")
}

func TestAnAttemptWhoseLookAtAFileWasInterruptedIsVoid(t *testing.T) {
	j := newPair(t, "touch f").job("/usr/bin/python3", "f")
	j.view.Verify(j.view.Grant(gridlet.Naming{}).Ticket, gridlet.Report{Foreign: "f"}, nil)
	const script = `import os, signal
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 1e-3, 1e-3)
print(all([os.path.exists("f") for _ in range(5000)]))
signal.setitimer(signal.ITIMER_REAL, 0)`
	if r := j.run("-I", "-c", script); r.void == nil && r.printed != "True\n" || r.void != nil && r.void.Here {
		t.Errorf("printed %q, void %+v", r.printed, r.void)
	}
	j.expect("1\n", "-I", "-c", "print(1)")
}

func TestAFailedReadLeavesNothingInTheKernelsCache(t *testing.T) {
	p := newPair(t, `echo content > data`)
	j := p.job("/bin/sh")
	j.teach("-c", `test -e da""ta`)
	if r := j.run("-c", `cat da""ta`); r.void == nil || strings.Contains(r.printed, "content") || strings.Contains(r.printed, "\x00") {
		t.Fatalf("a file that was only looked at here was read: %+v", r)
	}
	j.expect(j.teach("-c", `cat da""ta`), "-c", `cat da""ta`)
}

func TestChangedFilesAreNeverMixed(t *testing.T) {
	p := newPair(t, `echo 1 > data; mkdir -p env/bin env/lib; cp /bin/cat env/bin/tool; echo old > env/lib/part`)
	j := p.job("env/bin/tool", "data")
	j.expect("1\nold\n", "data", "env/lib/part")
	p.here(`touch -r data stamp; echo 2 > data; touch -r stamp data`)
	if r := j.run("data"); r.void == nil || r.void.Here {
		t.Fatalf("an old copy counted: %+v", r)
	}
	j.expect("2\n", "data")
	p.here(`echo new > env/lib/part; echo new > env/lib/other`)
	if r := j.run("env/lib/part", "env/lib/other"); r.void == nil || !r.void.Software {
		t.Fatalf("a mixture counted: %+v", r)
	}
	j.expect("new\nnew\n", "env/lib/part", "env/lib/other")
}

func TestAVenvAndItsNeighboursAreLearntAndRemembered(t *testing.T) {
	p := newPair(t, `python3 -m venv --without-pip env; echo 'F = 3' > "$(echo env/lib/*/site-packages)/physics.py"
		echo 'import os; N = int(os.environ["SEED"])' > model.py; mkdir data; touch data/a.csv data/b.csv diary
		echo 'import glob, physics; m = __import__("mo" + "del"); print(m.N * physics.F, len(glob.glob("data/*.csv")))' > sim.py`)
	p.env = append(p.env, "SEED=7")
	j := p.job("env/bin/python3")
	if r := j.run("sim.py"); r.void == nil || !r.void.Here {
		t.Fatalf("it ran without its neighbour: %+v", r)
	}
	want := j.teach("sim.py")
	j.expect(want, "sim.py")
	j.close()
	j = p.job("env/bin/python3")
	j.expect("21 2\n", "sim.py")
	if r := j.run("-c", "open('di' + 'ary')"); r.void == nil {
		t.Error("a file that was never opened here was shown")
	}
}

func TestMultiprocessing(t *testing.T) {
	p := newPair(t, `mkdir s; printf '%s\n' 'import multiprocessing as m, sys' 'if __name__ == "__main__":' ' c = m.get_context(sys.argv[1])' \
		' with c.Pool(2) as p, c.Manager() as g: print(p.map(abs, [-1, -2]), g.list([3])[0])' > s/pool.py`)
	j := p.job("/usr/bin/python3", ".")
	for _, method := range []string{"fork", "spawn", "forkserver"} {
		if r := j.expect("[1, 2] 3\n", "s/pool.py", method); len(r.Changes) > 0 {
			t.Errorf("%s left %s", method, r.describe(p.dir))
		}
	}
}

func TestACompilerAndWhatItBuilt(t *testing.T) {
	p := newPair(t, `echo 'int twice(int n) { return 2 * n; }' | cc -shared -fPIC -x c - -o libtwice.so
		printf '#include <stdio.h>\nint twice(int);\nint main(int c) { printf("%%d\\n", twice(c)); }' > sim.c
		cc sim.c -L. -ltwice '-Wl,-rpath,$ORIGIN' -o sim; cc -c sim.c -o plain.o`)
	p.job("sim").expect("4\n", "x")
	r := p.job("/usr/bin/cc").expect("", "-c", "sim.c", "-o", "sim.o")
	if len(r.Changes) != 1 {
		t.Fatalf("changes: %+v", r.Changes)
	}
	p.here("cmp plain.o " + r.Changes[0].Content)
}

func TestAProgramTravelsOnce(t *testing.T) {
	p := newPair(t, "")
	const line = "-v error -f lavfi -i testsrc2=s=64x64:d=0.2,drawtext=text=a -c:v libx264 -f md5 -"
	want := p.here("ffmpeg " + line)
	var moved []int64
	for range 2 {
		j := p.job("/usr/bin/ffmpeg")
		j.expect(want, strings.Fields(line)...)
		j.close()
		moved = append(moved, p.received.Swap(0))
	}
	if t.Log(moved); moved[0] > 120e6 || moved[1] > 1e6 {
		t.Errorf("bytes for the first and second job: %v", moved)
	}
}

func TestAGuestSeesNothingOfTheDonor(t *testing.T) {
	p := newPair(t, "")
	private := filepath.Join(t.TempDir(), "private")
	must(t, os.WriteFile(private, []byte("private"), 0o644))
	const script = `cat "$0"ate /proc/1/root"$0"ate /proc/1/environ /proc/1/fd/*; echo x >> "$0"ate; kill -0 "$1" && echo signal
		ls /dev | grep -v -e null -e zero -e full -e random -e std -e fd -e shm -e '^tty$'; test -c /dev/tty && echo terminal; echo 1 > /proc/sys/kernel/hostname && echo proc; echo end`
	r := p.job("/bin/sh").run("-c", "exec 2>/dev/null; "+script, strings.TrimSuffix(private, "ate"), fmt.Sprint(os.Getpid()))
	if after, _ := os.ReadFile(private); r.printed != "end\n" || string(after) != "private" {
		t.Errorf("it printed %q, and left %q", r.printed, after)
	}
}

func TestWritesAreCapped(t *testing.T) {
	j := newPair(t, "").job("/bin/sh")
	// A removed file's room comes back a moment later, when the kernel forgets it.
	j.expect("", "-ec", "for i in $(seq 16); do dd if=/dev/zero of=f bs=512K count=1 status=none; rm f; done")
	if r := j.run("-c", "dd if=/dev/zero of=f bs=1M count=5"); !r.OutOfRoom || len(r.Changes) > 0 {
		t.Errorf("past the cap: %+v", r)
	}
}

// The tests run again with a user id that isn't 0 and no capabilities.
func TestWithoutPrivileges(t *testing.T) {
	if os.Geteuid() != 0 || testing.Short() {
		t.Skip("this user has none, or the run is short")
	}
	cmd := exec.Command("/proc/self/exe", "-test.run", "TestWrites|TestAnAttempt|TestATaskSees")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: 65534, Size: 1}}, GidMappings: []syscall.SysProcIDMap{{ContainerID: 65534, Size: 1}}}
	if printed, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, printed)
	}
}

// BenchmarkWarmStart compares starts in a warm view with native ones.
func BenchmarkWarmStart(b *testing.B) {
	for _, line := range []string{"/bin/true", "/usr/bin/ffmpeg -version", "/usr/bin/gcc -c a.c", "/usr/bin/python3 -c __import__('numpy')", "/usr/bin/blender -b --version"} {
		argv := strings.Fields(line)
		p := newPair(b, "echo 'int a;' > a.c")
		j := p.job(argv[0], ".")
		b.Run(filepath.Base(argv[0])+"/view", func(b *testing.B) {
			j.run(argv[1:]...)
			for b.Loop() {
				if r := j.run(argv[1:]...); r.code != 0 || r.void != nil {
					b.Fatalf("%+v %+v", r.void, r.printed)
				}
			}
		})
		b.Run(filepath.Base(argv[0])+"/native", func(b *testing.B) {
			for b.Loop() {
				_, err := p.command(argv...).CombinedOutput()
				must(b, err)
			}
		})
	}
}
