package each

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"zing/gridlet"
)

// rig is a bag in a folder, with a donor that is no more than another folder.
type rig struct {
	*testing.T
	*Bag
	dir            string
	stdout, stderr bytes.Buffer
	// merged holds the results that counted, and ranHere how many of them ran in place.
	merged  map[int]gridlet.Result
	ranHere int
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// tree maps names to contents. A name that ends in a slash is a folder.
type tree map[string]string

func (files tree) write(dir string) {
	for name, content := range files {
		full := filepath.Join(dir, name)
		if strings.HasSuffix(name, "/") {
			check(os.MkdirAll(full, 0o755))
			continue
		}
		check(os.MkdirAll(filepath.Dir(full), 0o755))
		check(os.WriteFile(full, []byte(content), 0o755))
	}
}

func read(dir string) tree {
	files := tree{}
	check(filepath.WalkDir(dir, func(full string, entry fs.DirEntry, err error) error {
		if name := must(filepath.Rel(dir, full)); entry.IsDir() && name != "." {
			files[name+"/"] = ""
		} else if entry.Type().IsRegular() {
			files[name] = string(must(os.ReadFile(full)))
		}
		return err
	}))
	return files
}

// newRig passes the Spec through CBOR, as the agent does.
func newRig(t *testing.T, dir string, options Options, args ...string) *rig {
	options.Dir = dir
	var spec Spec
	check(cbor.Unmarshal(must(cbor.Marshal(must(Parse(args, options)))), &spec))
	return startRig(t, dir, &spec, t.TempDir())
}

func startRig(t *testing.T, dir string, spec *Spec, state string) *rig {
	r := &rig{T: t, dir: dir, merged: map[int]gridlet.Result{}}
	r.Bag = must(New(spec, gridlet.Site{JobID: "j", Dir: dir, Umask: 0o022, Scratch: t.TempDir(), StateDir: state, Stdout: &r.stdout, Stderr: &r.stderr}))
	check(r.Start(t.Context()))
	t.Cleanup(func() { check(r.Close()) })
	return r
}

func one(index int) gridlet.Span { return gridlet.Span{From: index, To: index + 1} }

// execute runs a task in another folder, or here if it can't be sent.
func (r *rig) execute(index int) gridlet.Result {
	piece, err := r.Cut(r.Context(), one(index), 1)
	if errors.As(err, new(*gridlet.Void)) {
		return r.executeHere(index)
	}
	check(err)
	dir, files := r.TempDir(), tree{}
	for _, file := range r.Outline().Shared {
		files[file.Name] = string(must(os.ReadFile(file.Path)))
	}
	for _, input := range piece.Inputs {
		if input.Write == nil {
			files[input.Name+"/"] = ""
			continue
		}
		var content strings.Builder
		check(input.Write(&content))
		files[input.Name] = content.String()
	}
	files.write(dir)
	for _, input := range piece.Inputs {
		check(os.Chmod(filepath.Join(dir, input.Name), input.Mode.Perm()))
	}
	before := read(dir)
	var stdout, stderr bytes.Buffer
	command := exec.Command(piece.Command.Argv[0], piece.Command.Argv[1:]...)
	command.Dir, command.Stdout, command.Stderr = dir, &stdout, &stderr
	result := gridlet.Result{Peer: "peer", Dir: dir, Started: time.Now()}
	_ = command.Run()
	result.Exit, result.Stdout.Inline, result.Stderr.Inline = command.ProcessState.ExitCode(), stdout.Bytes(), stderr.Bytes()
	after := read(dir)
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if old, ok := before[name]; !ok || old != after[name] {
			info := must(os.Stat(filepath.Join(dir, name)))
			result.Files = append(result.Files, gridlet.File{Name: strings.TrimSuffix(name, "/"), Mode: info.Mode(), ModTime: info.ModTime(), Size: info.Size()})
		}
	}
	for name := range before {
		if _, ok := after[name]; !ok {
			result.Removed = append(result.Removed, strings.TrimSuffix(name, "/"))
		}
	}
	return result
}

func (r *rig) executeHere(index int) gridlet.Result {
	r.ranHere++
	return must(r.RunHere(r.Context(), one(index), 1, r.TempDir()))
}

// settle merges a result, and runs its task again for as long as that is void.
func (r *rig) settle(index int, result gridlet.Result) error {
	for {
		err := r.Merge(r.Context(), one(index), result)
		switch void, _ := errors.AsType[*gridlet.Void](err); {
		case void == nil:
			r.merged[index] = result
			return err
		case void.Here:
			result = r.executeHere(index)
		default:
			result = r.execute(index)
		}
	}
}

// restart plans the job anew, and merges its results again.
func (r *rig) restart(replayed bool) *rig {
	again := startRig(r.T, r.dir, r.spec, r.site.StateDir)
	again.site.RemoteOnly = r.site.RemoteOnly
	for _, index := range slices.Sorted(maps.Keys(r.merged)) {
		result := r.merged[index]
		result.Replayed = replayed
		check(again.settle(index, result))
	}
	return again
}

func (r *rig) executeAll() (results []gridlet.Result) {
	for index := range r.Outline().Units {
		results = append(results, r.execute(index))
	}
	return results
}

// mergeAll merges from the last task to the first, and returns the exit code.
func (r *rig) mergeAll(results []gridlet.Result) int {
	for index, result := range slices.Backward(results) {
		if err := r.settle(index, result); errors.Is(err, gridlet.ErrHalt) {
			break
		} else {
			check(err)
		}
	}
	return must(r.Finish(r.Context()))
}

// GNU parallel is the specification: same output, same files, same exit code. Each command runs
// twice, to meet its own old outputs, and each job is merged twice, as after a restart.
func TestSameAsGNUParallel(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs GNU parallel")
	}
	files := tree{
		"work/a.txt": "b\na\n", "work/it's [b] é.txt": "d\nc\n", "work/sub/c.d.txt": "e\n", "work/out/": "", "work/\xff.txt": "f\n",
		"work/words": "a\n", "work/list": "a.txt\nsub/c.d.txt\n", "up/x.txt": "z\ny\n", "work/tool": "#!/usr/bin/env sh\ncat words \"$1\"\n",
	}
	for i, line := range []string{
		"echo|:::|a|b c||$HOME",
		"echo|{.}|{/}|{/.}|{//}|{#}|x{}y|:::|sub/c.d.txt|no.ne/such|.rc|/|/a|a/b/",
		"printf|<%s>|{}|{2}-{1}|{-1.}|:::|a|b|:::|1.x|2.y|3",
		"echo|:::|a|b|c|:::+|1|2|:::|x|y",
		"wc|-l|::::|list",
		"gzip|-nf|:::|a.txt|it's [b] é.txt|sub/c.d.txt|../up/x.txt|\xff.txt",
		"sort|--output=out/{/}|{}|:::|a.txt|$TOP/up/x.txt",
		"sort|-o$TOP/up/{/.}.sorted|{}|:::|a.txt",
		"wc|-c|{}|$TOP/up/x.txt|:::|$TOP/work/a.txt|../up/x.txt|./sub/../a.txt",
		"sed|-i|s/^/x/|:::|a.txt|sub/c.d.txt",
		"grep|-rf|words|{}|:::|a.txt|sub|missing",
		"cp|{}|out/|:::|a.txt|../up/x.txt",
		"sh|-c|grep -f words \"$0\" >> \"${0%.*}.log\"|{}|:::|a.txt",
		"sh|-c|test -e $0.done && exit; echo $0; touch $0.done|{}|:::|7|8",
		"rm|-r|:::|sub|a.txt",
		"mkdir|-p|new/{}/deep|:::|1|2",
		"./tool|words|:::|a.txt",
		"/bin/echo|:::|a",
		"sh|-c|echo $0 >\"$0.out\"|{}|:::|7|8",
		"sh|-c|sort -r {} > out/{/.}.rev; exit {#}|:::|a.txt|../up/x.txt",
		"dd|status=none|if={}|of={.}.copy|:::|../up/x.txt",
	} {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			t.Log(line)
			t.Parallel()
			plainTop, ourTop := t.TempDir(), t.TempDir()
			files.write(plainTop)
			files.write(ourTop)
			args := func(top string) []string { return strings.Split(strings.ReplaceAll(line, "$TOP", top), "|") }
			for round := range 2 {
				plain := exec.Command("parallel", append([]string{"--will-cite", "--plain", "-q", "-j1"}, args(plainTop)...)...)
				plain.Dir = filepath.Join(plainTop, "work")
				printed, err := plain.Output()
				if plain.ProcessState == nil {
					t.Fatal(err)
				}
				r := newRig(t, filepath.Join(ourTop, "work"), Options{}, args(ourTop)...)
				if r.mergeAll(r.executeAll()); r.ranHere > 0 && plain.ProcessState.Success() {
					t.Errorf("round %d: %d tasks ran here", round, r.ranHere)
				}
				for _, r := range []*rig{r, r.restart(round == 0)} {
					if exit := must(r.Finish(t.Context())); exit != plain.ProcessState.ExitCode() {
						t.Errorf("round %d: exit %d, want %d: %s", round, exit, plain.ProcessState.ExitCode(), &r.stderr)
					}
					if got := strings.ReplaceAll(r.stdout.String(), ourTop, plainTop); got != string(printed) {
						t.Errorf("round %d: printed %q, want %q", round, got, printed)
					}
					if got, want := read(ourTop), read(plainTop); !maps.Equal(got, want) {
						t.Fatalf("round %d: left %q, want %q", round, got, want)
					}
				}
			}
		})
	}
}
