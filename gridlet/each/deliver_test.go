package each

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"zing/gridlet"
	"zing/gridlet/outputs"
)

// forge cuts the first task, and makes a result that holds whatever its donor pleases.
func (r *rig) forge(files tree, mode fs.FileMode, removed ...string) gridlet.Result {
	must(r.Cut(r.Context(), one(0), 1))
	result := gridlet.Result{Dir: r.TempDir(), Removed: removed, Started: time.Now()}
	files.write(result.Dir)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		result.Files = append(result.Files, gridlet.File{Name: name, Mode: mode})
	}
	return result
}

func TestAResultCanNeitherTouchNorObtainWhatIsNotItsBusiness(t *testing.T) {
	top := t.TempDir()
	files := tree{
		"home/in.txt": "in", "home/thesis.tex": "mine", "home/.bashrc": "mine", "home/sim.py": "mine", "home/notes-in-2020": "mine",
		"home/data/table": "mine", "home/.ssh/": "", "else/secret": "mine", "else/x.txt": "x",
	}
	files.write(top)
	home := filepath.Join(top, "home")
	check(os.Symlink("../else", filepath.Join(home, "link")))
	before := read(top)
	try := func(label string, forge func(*rig) gridlet.Result) {
		r := newRig(t, home, Options{}, "cat", "sim.py", "data", "{1}", "{2}", ":::", "in.txt", ":::", "../else/x.txt")
		given := len(must(r.Cut(t.Context(), one(0), 1)).Inputs)
		void, _ := errors.AsType[*gridlet.Void](r.Merge(t.Context(), one(0), forge(r)))
		if after := read(top); void == nil || !maps.Equal(before, after) {
			t.Fatalf("%s: void %v, left %q", label, void, after)
		}
		if len(must(r.Cut(t.Context(), one(0), 1)).Inputs) != given {
			t.Errorf("%s: the next run gets more files", label)
		}
	}
	for _, name := range []string{
		"thesis.tex", "notes-in-2020", ".bashrc", ".profile", ".ssh/authorized_keys", "data/.hidden", ".in.txt", "sim.py", "data/table",
		"link/secret", "link/new", "_zing_up/new", "_zing_up/else/secret", "_zing_up/else/new",
		"_zing_up/else/_zing_up/new", rootMark + top + "/new", "thesis.tex/under", "data",
	} {
		try(name, func(r *rig) gridlet.Result { return r.forge(tree{name: "theirs"}, 0o644) })
	}
	for _, name := range []string{"thesis.tex", "sim.py", "data/table", "_zing_up/else/secret", "link/secret", "link"} {
		try("removing "+name, func(r *rig) gridlet.Result { return r.forge(nil, 0, name) })
	}
	for _, target := range []string{"thesis.tex", "../else/secret", "/etc/passwd", ".bashrc", "link/secret", "link/later", "data/../.bashrc"} {
		try("a link to "+target, func(r *rig) gridlet.Result { return r.forge(tree{"in.out": target}, fs.ModeSymlink|0o777) })
	}
	try("setuid", func(r *rig) gridlet.Result { return r.forge(tree{"in.out": "x"}, fs.ModeSetuid|0o755) })
}

func TestEditMadeMeanwhileVoidsTheResult(t *testing.T) {
	for _, command := range [][]string{{"gzip"}, {"sed", "-i", "s/b/c/"}, {"cat"}} {
		dir := t.TempDir()
		tree{"a": "a"}.write(dir)
		date := must(os.Stat(filepath.Join(dir, "a"))).ModTime()
		r := newRig(t, dir, Options{}, append(command, ":::", "a")...)
		result := r.execute(0)
		tree{"a": "b"}.write(dir)
		check(os.Chtimes(filepath.Join(dir, "a"), time.Time{}, date))
		if err := r.Merge(t.Context(), one(0), result); !errors.As(err, new(*gridlet.Void)) || !maps.Equal(read(dir), tree{"a": "b"}) {
			t.Errorf("%v gave %v and left %q", command, err, read(dir))
		}
	}
}

func TestTasksThatAppendToOneFileTakeTurns(t *testing.T) {
	for _, remoteOnly := range []bool{false, true} {
		r := newRig(t, t.TempDir(), Options{}, "sh", "-c", "echo $0 >> all", ":::", "{1..9}")
		r.site.RemoteOnly = remoteOnly
		exit := r.mergeAll(r.executeAll())
		if got := read(r.dir); exit != 0 || len(got) != 1 || strings.Join(slices.Sorted(slices.Values(strings.Fields(got["all"]))), "") != "123456789" {
			t.Errorf("remote only %v: exit %d, left %q", remoteOnly, exit, got)
		}
	}
}

// A program's own name for its output is vouched for by one run here, and then travels.
func TestARerunOfASweepLearnsItsOutputs(t *testing.T) {
	dir := t.TempDir()
	tree{"run-1.csv": "old\n", "run-2.csv": "old\n", "run-3.csv": "old\n"}.write(dir)
	tree{"sim.awk": `BEGIN { print "new" >> ("run-" ARGV[1] ".csv") }`}.write(dir)
	r := newRig(t, dir, Options{}, "awk", "-f", "sim.awk", ":::", "1", "2", "3")
	for index := range 3 {
		check(r.settle(index, r.execute(index)))
	}
	check(os.Remove(filepath.Join(dir, "sim.awk")))
	if got := read(dir); r.ranHere != 1 || !maps.Equal(got, tree{"run-1.csv": "old\nnew\n", "run-2.csv": "old\nnew\n", "run-3.csv": "old\nnew\n"}) {
		t.Errorf("%d ran here, and left %q", r.ranHere, got)
	}
}

func TestRemoteOnlyFailsATaskThatMustRunHereAndLosesNothing(t *testing.T) {
	dir := t.TempDir()
	tree{"a": "1\n"}.write(dir)
	check(os.Link(filepath.Join(dir, "a"), filepath.Join(dir, "b")))
	r := newRig(t, dir, Options{}, "sh", "-c", `echo 2 >> "$0"`, ":::", "a")
	r.site.RemoteOnly = true
	r.mergeAll(r.executeAll())
	for _, r := range []*rig{r, r.restart(true)} {
		got := read(dir)
		if must(r.Finish(t.Context())) != 1 || got["a"] != "1\n" || got["zing-kept-j/task-1/a"] != "1\n2\n" || !strings.Contains(r.stderr.String(), "hard links") {
			t.Errorf("left %q and said %q", got, &r.stderr)
		}
	}
}

func TestAResultWaitsForATaskThatRunsHereOnItsFile(t *testing.T) {
	dir := t.TempDir()
	tree{"a.log": "old\n"}.write(dir)
	r := newRig(t, dir, Options{}, "sh", "-c", `echo $1 >> "$0.log"`, ":::", "a", ":::", "1", "2")
	result := r.execute(0)
	r.attempts.enter(r.task(1))
	if void, _ := errors.AsType[*gridlet.Void](r.Merge(t.Context(), one(0), result)); void == nil || !void.Here || read(dir)["a.log"] != "old\n" {
		t.Errorf("void %v, left %q", void, read(dir))
	}
}

func TestAKillAtAnyPointAppliesATaskOnce(t *testing.T) {
	want := tree{"a.1": "old\nnew\n", "a.2": "in"}
	for _, c := range []struct {
		when string
		// undo takes the files back to how they were at the kill, and records is how many had been written.
		undo    string
		records int
	}{{"at the end", "", 2}, {"before the last record", "", 1}, {"halfway", "a.2", 1}} {
		dir, spare := t.TempDir(), t.TempDir()
		tree{"a": "in", "a.1": "old\n"}.write(dir)
		r := newRig(t, dir, Options{}, "sh", "-c", `echo new >> $0.1; cp $0 $0.2`, ":::", "a")
		r.mergeAll(r.executeAll())
		if c.undo != "" {
			check(os.Rename(filepath.Join(dir, c.undo), filepath.Join(spare, "gone")))
		}
		if c.records == 1 {
			check(os.Truncate(r.history.path, outputs.Stat(r.history.path).Size-1))
		}
		again := r.restart(false)
		got := read(dir)
		if delete(got, "a"); !maps.Equal(got, want) || again.ranHere > 0 {
			t.Errorf("%s: left %q", c.when, got)
		}
		if _, err := startRig(t, dir, r.spec, r.site.StateDir).Cut(t.Context(), one(0), 1); err == nil {
			t.Errorf("%s: with its result lost, the task would run again", c.when)
		}
	}
}

func TestDamagedOutputFailsTheJob(t *testing.T) {
	r := newRig(t, t.TempDir(), Options{}, "echo", ":::", "a")
	result := gridlet.Result{Replayed: true, Damaged: true, Stdout: gridlet.Output{Path: filepath.Join(r.dir, "gone"), Size: 9000}}
	if err := r.Merge(t.Context(), one(0), result); err == nil || errors.As(err, new(*gridlet.Void)) {
		t.Errorf("the error is %v", err)
	}
}

func TestOnlyNamedFilesTravel(t *testing.T) {
	dir := t.TempDir()
	tree{"a": "", "b": "", "lib/x": "", "private": "", "sort": "", "out/old": "", "a.log": "", "w.txt": ""}.write(dir)
	for want, words := range map[string][]string{
		"lib/x | a b lib":                 {"cat", ".", "..", "/", "/tmp", "/usr/bin", "/dev/null", "--from=b"},
		"lib/x | a a.log b lib out w.txt": {"sh", "-c", `X=1 sort "$0" b *.txt >> "${0%.*}.log" 2>out/$$ # private`},
	} {
		r := newRig(t, dir, Options{With: []string{"lib"}}, append(words, ":::", "a")...)
		names := []string{r.Outline().Shared[0].Name, "|"}
		for _, input := range must(r.Cut(t.Context(), one(0), 1)).Inputs {
			names = append(names, input.Name)
		}
		if got := strings.Join(names, " "); got != want || len(r.Outline().Shared) != 2 {
			t.Errorf("%v gets %s", words, got)
		}
	}
}

func TestWhatADonorCannotHaveRunsHere(t *testing.T) {
	dir := t.TempDir()
	tree{"env/lib/": "", "env/bin/": "", "tool": "#!" + dir + "/env/bin/sh\n", ".secret": "", "sim": "\x7fELF\x00"}.write(dir)
	check(os.Symlink("/bin/sh", filepath.Join(dir, "env/bin/sh")))
	check(os.Symlink("/bin/cat", filepath.Join(dir, "env/bin/cat")))
	t.Setenv("SEED", "7")
	t.Setenv("BLOCK_SIZE", "K")
	t.Setenv("PATH", os.Getenv("PATH")+":"+dir+"/env/bin")
	check(os.Symlink("/bin/cat", filepath.Join(dir, "env/bin/helper")))
	for want, words := range map[string][]string{
		"env/bin/sh has an installation": {"env/bin/sh"},
		"/sh has an installation":        {"./tool"},
		"helper has an installation":     {"sh", "-c", "true | helper"},
		"compiled":                       {"./sim"},
		"--with":                         {"sh", "-c", "cat .secret"},
		"$BLOCK_SIZE":                    {"sh", "-c", "ls -l"},
		"$SEED":                          {"sh", "-c", "echo $SEED"},
		"outside this folder":            {"sh", "-c", "echo > " + dir + "/out"},
	} {
		if why := newRig(t, dir, Options{}, append(words, ":::", "a", "b")...).Outline().HereOnly; !strings.Contains(why, want) {
			t.Errorf("%v stays here because %q", words, why)
		}
	}
	if must(Fingerprint(dir+"/env/bin/sh")) == must(Fingerprint("/bin/sh")) {
		t.Error("an environment passes for the system's program")
	}
}

func TestAProgramThatChangesStopsTheJob(t *testing.T) {
	dir := t.TempDir()
	tree{"tool": "echo 1"}.write(dir)
	r := newRig(t, dir, Options{}, "./tool", ":::", "a", "b")
	must(r.RunHere(t.Context(), one(0), 1, t.TempDir()))
	tree{"tool": "echo 2"}.write(dir)
	if _, err := r.RunHere(t.Context(), one(1), 1, t.TempDir()); err == nil {
		t.Error("the sweep mixes two versions")
	}
}

func TestATaskInPlaceHasTheUsersUmaskAndTimeout(t *testing.T) {
	r := newRig(t, t.TempDir(), Options{Timeout: "0.5"}, "sh", "-c", "umask; sleep 60 & wait", ":::", "a")
	r.site.Umask = 0o007
	if result := must(r.RunHere(t.Context(), one(0), 1, t.TempDir())); !result.TimedOut || string(result.Stdout.Inline) != "0007\n" {
		t.Errorf("%+v", result)
	}
}
