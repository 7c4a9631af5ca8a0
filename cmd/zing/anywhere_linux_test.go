package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/rogpeppe/go-internal/txtar"

	"zing/agent/api"
	"zing/agent/sandbox"
	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/invoke"
	"zing/gridlet/plan"
	"zing/gridlet/plan/difftest"
	"zing/gridlet/vet"
)

var (
	everything    = flag.Bool("anywhere", false, "also run the slow cases and every shipped app on a donor with no apps")
	submitterRoot = flag.String("submitter-root", "", "submit from the system in this `folder`")
	donorRoot     = flag.String("donor-root", "", "donate from the system in this `folder`, and not from an empty one")
)

// barePair is a submitter, and a donor that has none of its programs.
type barePair struct {
	dir, zing string
	// submitter and donor start a command on each machine.
	submitter, donor []string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// machine shows a command a root folder, or else only a shell, and one folder of this machine.
func (p *barePair) machine(root, folder string) []string {
	argv := []string{"bwrap", "--die-with-parent", "--cap-add", "ALL", "--tmpfs", "/", "--tmpfs", "/tmp", "--dev-bind", "/dev", "/dev", "--bind", "/proc", "/proc"}
	shown := []string{"/sys", p.zing}
	if root == "" {
		libraries, _ := exec.Command("ldd", "/bin/sh", p.zing).Output() // It fails on a static binary.
		shown = append(shown, "/bin/sh")
		shown = append(shown, slices.DeleteFunc(strings.Fields(string(libraries)), func(word string) bool { return word[0] != '/' || strings.HasSuffix(word, ":") })...)
	} else {
		for _, name := range []string{"/usr", "/etc", "/var", "/bin", "/sbin", "/lib", "/lib64"} {
			if target, err := os.Readlink(root + name); err == nil {
				argv = append(argv, "--symlink", target, name)
			} else {
				argv = append(argv, "--ro-bind-try", root+name, name)
			}
		}
	}
	for _, path := range shown {
		argv = append(argv, "--ro-bind", path, path)
	}
	return append(argv, "--bind", folder, folder)
}

func (p *barePair) command(ctx context.Context, machine []string, home string, argv ...string) *exec.Cmd {
	argv = slices.Concat(machine, argv)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	cmd.Dir, cmd.Env = "/", []string{
		"PATH=" + filepath.Dir(p.zing) + ":/usr/bin:/bin", "LANG=C.UTF-8", "GORACE=atexit_sleep_ms=0",
		"ZING_HOME=" + filepath.Join(p.dir, home), "HOME=" + filepath.Join(p.dir, "home"), "CONDA_ENV=" + os.Getenv("CONDA_ENV"),
	}
	return cmd
}

func succeed(t *testing.T, cmd *exec.Cmd) []byte {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd.Args[len(cmd.Args)-1], err, &stderr)
	}
	return out
}

// newBarePair gives the donor a root, and any further options of bwrap.
func newBarePair(t *testing.T, root string, options ...string) *barePair {
	p := &barePair{dir: t.TempDir(), zing: must(exec.LookPath("zing"))}
	p.donor = append(p.machine(root, filepath.Join(p.dir, "donor")), options...)
	if *submitterRoot != "" {
		p.submitter = p.machine(*submitterRoot, p.dir)
	}
	zing := func(home string, args ...string) *exec.Cmd {
		return p.command(t.Context(), nil, home, append([]string{p.zing}, args...)...)
	}
	for _, m := range []struct {
		home, donate string
		machine      []string
	}{{"me", "never", p.submitter}, {"donor", "always", p.donor}} {
		succeed(t, zing(m.home, "config", "donate", m.donate))
		agent := p.command(t.Context(), m.machine, m.home, p.zing, "agent", "--listen", "/ip4/127.0.0.1/tcp/0", "--slots", "2")
		var log strings.Builder
		agent.Stderr = &log
		must(0, agent.Start())
		t.Cleanup(func() {
			_ = agent.Wait() // The test's context has ended it.
			if t.Logf("log of %s:\n%s", m.home, &log); strings.Contains(log.String(), "DATA RACE") {
				t.Fail()
			}
		})
		for began := time.Now(); zing(m.home, "status").Run() != nil; time.Sleep(50 * time.Millisecond) {
			if time.Since(began) > patience {
				t.Fatal("no answer from", m.home)
			}
		}
	}
	succeed(t, zing("donor", "allow", "--any"))
	succeed(t, zing("donor", "join", strings.TrimSpace(string(succeed(t, zing("me", "invite"))))))
	return p
}

// A bareCase is a shell line in which $EACH and $CUT stand for Zing, or for the plain command.
type bareCase struct {
	line    string
	prepare func(work string)
	// app, if set, judges outputs whose bytes differ.
	app *descriptors.App
}

// plainEach stands for `zing each` in lines of the form [--with PATH]… COMMAND ::: VALUES.
const plainEach = `each() { local c=(); while [ "$1" = --with ]; do shift 2; done; while [ "$1" != ::: ]; do c+=("$1"); shift; done; shift; for v; do "${c[@]}" "$v"; done; }; `

func (p *barePair) shell(t *testing.T, work, script string, env ...string) []byte {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := p.command(ctx, p.submitter, "me", "bash", "-ec", script)
	cmd.Dir, cmd.Env = work, slices.Concat(cmd.Env, env, []string{"HOME=" + filepath.Join(filepath.Dir(work), "home"), "PWD=" + work})
	return succeed(t, cmd)
}

// compare runs a case plainly and then on the donor, at the same path.
func (p *barePair) compare(t *testing.T, c bareCase) {
	top := must(os.MkdirTemp(p.dir, ""))
	work, plain, report := filepath.Join(top, "work"), filepath.Join(top, "plain"), filepath.Join(top, "report.json")
	must(0, os.Mkdir(work, 0o755))
	must(0, os.Mkdir(filepath.Join(top, "home"), 0o755))
	c.prepare(work)
	p.shell(t, work, "cp -a . ../inputs")
	must(0, os.WriteFile(filepath.Join(work, descriptors.StandardOutput), p.shell(t, work, plainEach+c.line, "EACH=each"), 0o644))
	must(0, os.Rename(work, plain))
	must(0, os.Rename(filepath.Join(top, "inputs"), work))
	flags := " -q --remote-only --report " + report
	printed := p.shell(t, work, c.line, "EACH=zing each"+flags, "CUT=zing run --pieces 3"+flags+" --")
	must(0, os.WriteFile(filepath.Join(work, descriptors.StandardOutput), printed, 0o644))

	var ran struct{ Gridlets []api.ReportEntry }
	must(0, json.Unmarshal(must(os.ReadFile(report)), &ran))
	if movesWhole := c.app != nil && len(c.app.Splits) == 0; len(ran.Gridlets) == 0 || len(ran.Gridlets) == 1 && !movesWhole {
		t.Errorf("the donor ran %d gridlets", len(ran.Gridlets))
	}
	want, got := filesIn(plain), filesIn(work)
	if !maps.Equal(want, got) {
		t.Fatalf("it leaves %v, and the plain command %v", got, want)
	}
	for name, mode := range want {
		a, b := filepath.Join(plain, name), filepath.Join(work, name)
		switch {
		case !mode.IsRegular(), bytes.Equal(must(os.ReadFile(a)), must(os.ReadFile(b))):
		case name == descriptors.StandardOutput && c.app != nil && difftest.PrintsLog(c.app):
		case c.app == nil || !must(plan.Agree(t.Context(), c.app, sandbox.Runner{Env: os.Environ()}, top, name, a, b)):
			t.Errorf("%s is %.300q, and from the plain command %.300q", name, must(os.ReadFile(b)), must(os.ReadFile(a)))
		}
	}
}

func filesIn(dir string) map[string]fs.FileMode {
	modes := map[string]fs.FileMode{}
	must(0, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !strings.Contains(name, "__pycache__") {
			modes[name] = must(entry.Info()).Mode()
		}
		return err
	}))
	return modes
}

// TestAnywhere runs the cases of testdata/anywhere. Each is a txtar archive whose comment is
// a script that prepares, a blank line, and the line to compare.
func TestAnywhere(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs bubblewrap, Python and a C compiler")
	}
	p := newBarePair(t, *donorRoot)
	if *donorRoot == "" { // With apps, it would probe them all.
		p.doctorSays(t, "allowed, and can run here")
	}
	paths := must(filepath.Glob("testdata/anywhere/*.txt"))
	if len(paths) == 0 {
		t.Fatal("there are no cases")
	}
	if *everything {
		paths = append(paths, must(filepath.Glob("testdata/anywhere/slow/*.txt"))...)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			archive := must(txtar.ParseFile(path))
			prepare, line, _ := strings.Cut(string(archive.Comment), "\n\n")
			p.compare(t, bareCase{line: line, prepare: func(work string) {
				must(0, txtar.Write(archive, work))
				p.shell(t, work, prepare)
			}})
		})
	}
	library := descriptors.NewLibrary("")
	for _, source := range library.Sources() {
		if source.Kind() == descriptors.KindApp && (*everything || source.Name() == "xz") {
			t.Run("app-"+source.Name(), func(t *testing.T) { p.compareExample(t, must(library.App(source.Name()))) })
		}
	}
}

// compareExample runs an app's first example that splits.
func (p *barePair) compareExample(t *testing.T, app *descriptors.App) {
	example := app.Examples[slices.IndexFunc(app.Examples, func(e descriptors.Example) bool { return !e.Whole })]
	p.compare(t, bareCase{app: app, line: "$CUT " + shellquote.Join(example.Run...), prepare: func(work string) {
		root := must(os.OpenRoot(work))
		defer root.Close()
		must(0, vet.WriteFiles(root, example.Files))
		for _, step := range example.Prepare {
			command := must(invoke.Standalone(app, app.Programs[0], &step, nil))
			if exit, err := invoke.Execute(t.Context(), sandbox.Runner{Env: os.Environ()}, command, gridlet.Run{Dir: work}); exit != 0 || err != nil {
				t.Fatalf("%q: exit %d, %v", command.Argv, exit, err)
			}
		}
	}})
}

func (p *barePair) doctorSays(t *testing.T, want string) {
	said, _ := p.command(t.Context(), nil, "donor", p.zing, "doctor").Output() // Other findings decide its exit code.
	if !bytes.Contains(said, []byte(want)) {
		t.Errorf("the doctor doesn't say %q:\n%s", want, said)
	}
}

func TestDonorWithoutFUSERunsItsOwnCopy(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs bubblewrap and xz")
	}
	// With only xz on its PATH, the doctor has no other app to probe.
	p := newBarePair(t, "/", "--dev", "/dev", "--ro-bind", "/usr/bin/xz", "/opt/bin/xz", "--setenv", "PATH", "/opt/bin")
	p.compareExample(t, must(descriptors.NewLibrary("").App("xz")))
	refusal, err := p.command(t.Context(), nil, "me", p.zing, "each", "--remote-only", "seq", ":::", "1").CombinedOutput()
	if err == nil || !bytes.Contains(refusal, []byte("/dev/fuse can't be used")) {
		t.Errorf("a program that the donor has not allowed: %v, %s", err, refusal)
	}
	p.doctorSays(t, "only its installed apps: /dev/fuse can't be used")
}
