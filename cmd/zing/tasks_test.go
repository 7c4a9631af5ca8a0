//go:build unix

package main

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"zing/gridlet/outputs"
)

var (
	taskCases = flag.Int("task-cases", 40, "how many random programs TestTasksDoAsThePlainCommands runs")
	taskSeed  = flag.Int("task-seed", 0, "the seed of its first")
)

// TestTasksDoAsThePlainCommands runs random small programs over random trees, plainly and through
// `zing each`: on a donor only, in place only, and on both. Under --remote-only a task may be refused.
func TestTasksDoAsThePlainCommands(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts agents")
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/tasks",
		Setup: func(env *testscript.Env) error {
			env.Values[agentsKey{}] = map[string]*exec.Cmd{}
			env.Setenv("HOMES", t.TempDir())
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"agent": startAgent, "circle": formCircle, "on": runOn, "differ": differ},
	})
}

// taskCase is a tree and a sweep over it. Each task keeps to the names made of its value, but
// for common files that all read and a log that all append to, so their order doesn't matter.
type taskCase struct {
	prepare, program, umask string
	values                  []string
	inFile                  bool
}

func newTaskCase(seed int) taskCase {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	c := taskCase{umask: pick("022", "022", "002", "077"), values: []string{"a", "b b", "c"}[:1+random.IntN(3)], inFile: random.IntN(4) == 0}
	c.prepare = "mkdir lib; echo lib > lib/f; echo common > common; chmod 750 common; " + pick("", "echo old > log; ")
	for _, value := range c.values {
		c.prepare += fmt.Sprintf("v='%s'; ", value)
		for _, end := range []string{"", ".x", ".y", ".d", ".d/f"} {
			other := pick("", ".x", ".y", ".d", ".none")
			c.prepare += strings.NewReplacer("@", `"$v`+end+`"`, "%", `"$v`+other+`"`).Replace(pick(
				":", ":", ":", "echo old @ > @", "echo old @ > @", "echo old @ > @", "echo old @ > @; chmod "+pick("600", "755", "444")+" @",
				"mkdir @", "mkdir @; echo in > @/g", "mkdir -m 700 @; echo in > @/g", "ln -sT % @", "ln -sT % @",
				pick("ln -T % @", `ln -sT "$PWD"/% @`, "mkfifo @.fifo", "ln -sT lib/f @.l"),
			)) + "; "
		}
	}
	// No folder is copied into itself, as how far cp then gets depends on the order of inodes.
	steps := []string{
		"echo new > @", "echo more >> @", "echo more >> @", "mv -T @ %", "mv @ %", "rm -f @", "rm -rf @", "rmdir @", "mkdir @", "mkdir -p @", "ln -sT % @",
		"cp @ %", "cp -n @ %", "if [ -d @ ]; then cp -aT @ ^.c; else cp -a @ %; fi", "chmod 640 @", "chmod -R g+w @", "chmod u+x @", "cat @", "ls @", "[ -e @ ] || echo made > %", "[ -L @ ] && echo link",
		"[ -d @ ] || echo flat", "[ -e @ ] && exit 3", "sed -i s/old/OLD/ @", "(set -C; echo only > @)", "cp common @", "cat lib/f common >> @", "echo ^ >> log",
		"touch -r @ ^.t && tr a-z A-Z < @ 1<> @ && touch -r ^.t @", pick("ln -T @ %", "mkfifo ^.pipe", "chmod g+s @"),
	}
	value := `"$0"`
	if c.inFile {
		value = `"$1"`
	}
	name, ends := value, []string{"", ".x", ".y", ".d", ".d/f", ".d/g"}
	if random.IntN(4) == 0 {
		// Nothing shows these names beforehand, so the files travel only once a result would replace them.
		c.program, name, ends = "n="+value+"\n", `"$n"`, ends[:4]
		steps = []string{"echo new > @", "echo more >> @", "[ -e @ ] || echo made > @", "cp -n common @", "mkdir @", "ln -sT common @.k", "(set -C; echo only > @)"}
	}
	for range 1 + random.IntN(4) {
		at := func() string { return name + pick(ends...) }
		c.program += strings.NewReplacer("@", at(), "%", at(), "^", value).Replace(pick(steps...)) + "\n"
	}
	c.program += pick("", "true")
	return c
}

// addHiddenReads makes the program depend on files and variables that its words don't show.
func (c *taskCase) addHiddenReads(seed int) {
	random := rand.New(rand.NewPCG(uint64(seed), 1))
	c.prepare += "mkdir etc; echo etc/inner > list; echo inner > etc/inner; ln -s etc/inner alias; "
	for _, name := range []string{"settings", ".rc", "own", "etc/extra.conf"} {
		c.prepare += []string{"", "echo " + name + " > " + name + "; "}[random.IntN(2)]
	}
	c.prepare += "chmod 600 own; "
	reads := []string{
		`s=sett; cat ${s}ings`, `s=sett; [ -e ${s}ings ] || echo default`, `cat .rc`, `[ -e .rc ] && echo rc`, `cat own`, `cat "$(cat list)"`,
		`e=et; echo ${e}c/*`, `echo etc/*.conf`, `a=ali; cat ${a}as`, `find lib -type f`, `echo $SETTING`, `stat -c '%a %s' common`, `pwd; id -un; umask`,
	}
	for range 1 + random.IntN(2) {
		c.program = reads[random.IntN(len(reads))] + "\n" + c.program
	}
}

// run returns all that the sweep leaves, by name, and its standard error.
func (c taskCase) run(ts *testscript.TestScript, agent string, sweep ...string) (left map[string]string, stderr string) {
	dir := ts.MkAbs("case")
	_ = exec.Command("chmod", "-R", "u+rwx", dir).Run() // It may not exist.
	ts.Check(os.RemoveAll(dir))
	ts.Check(os.Mkdir(dir, 0o755))
	words := []string{"sh", "-c", c.program}
	if c.inFile {
		words = []string{"sh", "program.sh"}
		ts.Check(os.WriteFile(filepath.Join(dir, "program.sh"), []byte(c.program), 0o644))
	}
	script := `n=0; for v in "` + strings.Join(c.values, `" "`) + `"; do "$@" "$v" || n=$((n+1)); done; exit $n`
	if sweep != nil {
		script, words = `exec "$@"`, slices.Concat(sweep, []string{"--"}, words, []string{"{}", ":::"}, c.values)
	}
	script = "(umask 022; " + c.prepare + ") 2>/dev/null; umask " + c.umask + "; export SETTING=on; " + script
	cmd := command(ts, agent, append([]string{"sh", "-c", script, "sh"}, words...)...)
	var out, said strings.Builder
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &out, &said
	_ = cmd.Run() // The exit code is compared.
	left = map[string]string{"exit code": fmt.Sprint(cmd.ProcessState.ExitCode()), "output": out.String()}
	ts.Check(filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		info, err := os.Lstat(path)
		if err != nil {
			return nil // Its folder's mode says why.
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			data, _ := os.ReadFile(path)
			lines := strings.Split(string(data), "\n")
			if info.Name() == "log" {
				slices.Sort(lines)
			}
			content = fmt.Sprintf("%q, %d links", lines, outputs.InodeOf(info).Links)
		}
		left[strings.TrimPrefix(path, dir+"/")] = fmt.Sprint(info.Mode(), " ", content)
		return nil
	}))
	return left, said.String()
}

// forgetRefused takes the names of refused tasks, which must be as they were, out of the comparison.
func (c taskCase) forgetRefused(ts *testscript.TestScript, got, want map[string]string, said string) {
	idle := c
	idle.program = ":"
	before, _ := idle.run(ts, "")
	for i, value := range c.values {
		if !slices.ContainsFunc(strings.Split(said, "\n"), func(line string) bool { return strings.HasPrefix(line, fmt.Sprint("zing: task ", i+1)) }) {
			continue
		}
		isTasks := func(name string) bool {
			return name == value || strings.HasPrefix(name, value+".") || strings.HasPrefix(name, value+"/")
		}
		maps.DeleteFunc(want, func(name, _ string) bool { return isTasks(name) })
		for name, was := range before {
			if isTasks(name) {
				want[name] = was
			}
		}
	}
	if got["exit code"] == "0" {
		return
	}
	for _, left := range []map[string]string{got, want} {
		maps.DeleteFunc(left, func(name, _ string) bool {
			return strings.HasPrefix(name, "zing-kept-") || name == "log" || name == "output" || name == "exit code"
		})
	}
}

// differ takes the word "view" if the donor runs the submitter's own programs.
func differ(ts *testscript.TestScript, _ bool, args []string) {
	ways, inView := [][]string{{"me", "--remote-only"}, {"me", "--pieces=3"}, {"alone"}}, slices.Contains(args, "view")
	if inView {
		ways = ways[:2]
	}
	refused, failures := 0, 0
	for seed := *taskSeed; seed < *taskSeed+*taskCases && failures < 5; seed++ {
		c := newTaskCase(seed)
		hidden := inView && seed%2 == 0
		if hidden {
			c.addHiddenReads(seed)
		}
		plain, _ := c.run(ts, "")
		for _, way := range ways {
			got, said := c.run(ts, way[0], append([]string{"zing", "each", "-q"}, way[1:]...)...)
			want := maps.Clone(plain)
			if slices.Contains(way, "--remote-only") && strings.Contains(said, "zing: ") {
				if !hidden {
					refused++
				}
				if !strings.Contains(said, "zing: task ") {
					said += "zing: task 1\nzing: task 2\nzing: task 3" // The whole job was refused.
				}
				c.forgetRefused(ts, got, want, said)
			}
			if maps.Equal(got, want) {
				continue
			}
			failures++
			ts.Logf("seed %d, %v, umask %s:\n%s\n%s\n%s", seed, way, c.umask, c.prepare, c.program, said)
			for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(got)), maps.Keys(want))))) {
				if got[name] != want[name] {
					ts.Logf("  %s is %q, and plainly %q", name, got[name], want[name])
				}
			}
		}
	}
	ts.Logf("under --remote-only, %d of %d sweeps had a task refused", refused, *taskCases)
	if failures > 0 || *taskCases >= 40 && refused > *taskCases/2 {
		ts.Fatalf("%d sweeps differ, and %d were refused", failures, refused)
	}
}
