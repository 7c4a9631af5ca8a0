package each

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"zing/gridlet"
)

// forge makes a result that holds whatever its donor pleases.
func forge(t *testing.T, files tree, removed ...string) gridlet.Result {
	result := gridlet.Result{Dir: t.TempDir(), Removed: removed, Started: time.Now()}
	files.write(result.Dir)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		result.Files = append(result.Files, gridlet.File{Name: name, Mode: os.ModeSetuid | 0o777})
	}
	return result
}

func TestResultCannotTouchWhatIsNotItsBusiness(t *testing.T) {
	top := t.TempDir()
	files := tree{
		"home/in.txt": "in", "home/thesis.tex": "mine", "home/.bashrc": "mine", "home/sim.py": "mine",
		"home/data/table": "mine", "home/.ssh/": "", "else/secret": "mine", "else/x.txt": "x",
	}
	files.write(top)
	home := filepath.Join(top, "home")
	check(os.Symlink("../else", filepath.Join(home, "link")))
	check(os.Symlink("thesis.tex", filepath.Join(home, "in.out")))
	before := read(top)
	for _, name := range []string{
		"thesis.tex", ".bashrc", ".profile", ".ssh/authorized_keys", "data/.hidden", ".in.txt", "sim.py", "data/table",
		"link/secret", "link/new", "in.out", "_zing_up/new", "_zing_up/else/secret", "_zing_up/else/new",
		"_zing_up/else/_zing_up/new", rootMark + top + "/new", "thesis.tex/under", "data",
	} {
		r := newRig(t, home, Options{}, "python3", "sim.py", "data", "{1}", "{2}", ":::", "in.txt", ":::", "../else/x.txt")
		r.mergeAll([]gridlet.Result{forge(t, tree{name: "theirs"}, "thesis.tex", "sim.py", "_zing_up/else/secret", "link/secret")})
		kept := filepath.Join(home, "zing-kept-j")
		if read(kept)["task-1/"+name] != "theirs" || !strings.Contains(r.stderr.String(), "was not put in place") {
			t.Errorf("%s was lost, or silently: %s", name, &r.stderr)
		}
		check(os.RemoveAll(kept))
		if after := read(top); !maps.Equal(before, after) {
			t.Fatalf("%s left %q", name, after)
		}
	}
}

func TestRerunReplacesOldOutputs(t *testing.T) {
	dir := t.TempDir()
	tree{"7.out": "old", "run-007.csv": "old", "all.log": "old", ".seen": "old"}.write(dir)
	r := newRig(t, dir, Options{}, "sh", "-c", `sim "$0" > "$0.out" 2>all.log; date >.seen`, "{}", ":::", "7")
	exit := r.mergeAll([]gridlet.Result{forge(t, tree{"7.out": "new", "run-007.csv": "new", "all.log": "new", ".seen": "new", "fresh": "new"})})
	want := tree{
		"7.out": "new", "run-007.csv": "new", "all.log": "new", ".seen": "new", "fresh": "new",
		"zing-kept-j/": "", "zing-kept-j/earlier/": "", "zing-kept-j/earlier/run-007.csv": "old",
	}
	if got := read(dir); exit != 0 || !maps.Equal(got, want) {
		t.Errorf("exit %d, left %q", exit, got)
	}
	if mode := must(os.Stat(filepath.Join(dir, "fresh"))).Mode(); mode != 0o755 {
		t.Errorf("mode %v", mode)
	}
}

func TestInputKeepsTheModeThatItsTaskGaveIt(t *testing.T) {
	dir := t.TempDir()
	tree{"a": "same"}.write(dir)
	newRig(t, dir, Options{}, "chmod", "777", ":::", "a").mergeAll([]gridlet.Result{forge(t, tree{"a": "same"})})
	if mode := must(os.Stat(filepath.Join(dir, "a"))).Mode(); mode != 0o777 {
		t.Errorf("mode %v", mode)
	}
}

func TestTasksThatWriteOneNameLoseNothing(t *testing.T) {
	r := newRig(t, t.TempDir(), Options{}, "sh", "-c", "echo $0 >> all", ":::", "a", "b")
	results := r.executeAll()
	for _, r := range []*rig{r, startRig(t, r.dir, r.spec)} {
		exit := r.mergeAll(results)
		if got := read(r.dir); exit != 1 || got["all"] != "b\n" || got["zing-kept-j/task-1/all"] != "a\n" {
			t.Errorf("exit %d, left %q", exit, got)
		}
	}
}

func TestEditMadeMeanwhileSurvives(t *testing.T) {
	for _, command := range [][]string{{"gzip"}, {"sed", "-i", "s/a/b/"}, {"cat"}} {
		dir := t.TempDir()
		tree{"a": "a"}.write(dir)
		r := newRig(t, dir, Options{}, append(command, ":::", "a")...)
		results := r.executeAll()
		tree{"a": "edited"}.write(dir)
		check(os.Chtimes(filepath.Join(dir, "a"), time.Time{}, time.Now()))
		r.mergeAll(results)
		if got := read(dir); got["a"] != "edited" || !strings.Contains(r.stderr.String(), "changed while the task ran") {
			t.Errorf("%v left %q and said %q", command, got, &r.stderr)
		}
	}
}

func TestOnlyNamedFilesTravel(t *testing.T) {
	dir := t.TempDir()
	tree{"a": "", "b": "", "lib/x": "", "private": ""}.write(dir)
	r := newRig(t, dir, Options{With: []string{"lib"}}, "jq", ".", "..", "/", "/tmp", "/usr/bin", "/dev/null", "--from=b", ":::", "a")
	piece := must(r.Cut(t.Context(), one(0), 1))
	var names []string
	for _, file := range r.Outline().Shared {
		names = append(names, file.Name)
	}
	for _, input := range piece.Inputs {
		names = append(names, "own "+input.Name)
	}
	if got := strings.Join(slices.Concat(names, piece.Command.Argv), " "); got != "lib/x b own a jq . .. / /tmp /usr/bin /dev/null --from=b a" {
		t.Error(got)
	}
	if !strings.Contains(r.stderr.String(), "--with .") {
		t.Errorf("said %q", &r.stderr)
	}
}
