package each

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"zing/gridlet"
)

func (r *rig) command(index int) string {
	return strings.Join(must(r.Cut(r.Context(), one(index), 1)).Command.Argv, "|")
}

func TestCommands(t *testing.T) {
	dir := t.TempDir()
	tree{
		"windows": "\ufeffa b\r\n\r\nc\r\n", "wide": "\xff\xfea\x00 \x00b\x00\r\x00\n\x00c\x00", "nulls": "a b\x00c\n\x00",
		"bare": "echo", "dos": "#!/usr/bin/python3 -u\r\n",
	}.write(dir)
	for _, c := range []struct {
		line        string
		options     Options
		tasks       int
		first, last string
	}{
		{"e :::: windows", Options{}, 2, "e|a b", "e|c"},
		{"e :::: wide", Options{}, 2, "e|a b", "e|c"},
		{"e :::: nulls", Options{Null: true}, 2, "e|a b", "e|c\n"},
		{"e ::: x :::: -", Options{Stdin: strings.NewReader("1\n2")}, 2, "e|x|1", "e|x|2"},
		{"e", Options{Stdin: strings.NewReader("1\n2"), Gather: true}, 2, "e|1", "e|2"},
		{"e ::: {1..30000} ::: {1..30000}", Options{}, 900_000_000, "e|1|1", "e|30000|30000"},
		{"e ::: {010..-5..4}", Options{}, 4, "e|010", "e|-02"},
		{"e", Options{Copies: 3}, 3, "e", "e"},
		{"e {} {#}", Options{Copies: 3}, 3, "e|1|1", "e|3|3"},
		{"e {} {#} ::: a b", Options{Copies: 2}, 4, "e|a|1", "e|b|4"},
		{"e a{3} ${1} ${#} {x} ::: v", Options{}, 1, "e|a{3}|${1}|${#}|{x}|v", "e|a{3}|${1}|${#}|{x}|v"},
		{"./bare ::: 1 2", Options{}, 2, "sh|./bare|1", "sh|./bare|2"},
		{"./dos ::: 1 2", Options{}, 2, "python3|-u|./dos|1", "python3|-u|./dos|2"},
	} {
		r := newRig(t, dir, c.options, strings.Fields(c.line)...)
		if n := r.Outline().Units; n != c.tasks || r.command(0) != c.first || r.command(n-1) != c.last {
			t.Errorf("%s: %d tasks, from %q to %q", c.line, n, r.command(0), r.command(n-1))
		}
	}
}

func TestBadInputNamesItsCause(t *testing.T) {
	dir := t.TempDir()
	tree{"binary": "\x7fELF\x00", "long": strings.Repeat("x", 200_000)}.write(dir)
	for _, c := range []struct {
		line    string
		options Options
		want    string
	}{
		{":::|a", Options{}, "no command"},
		{"gzip < {}|:::|a", Options{}, "no shell"},
		{"{}|:::|a", Options{}, "same for every task"},
		{"./binary|:::|a", Options{}, "zing allow"},
		{"./nonesuch|:::|a", Options{}, "no such file"},
		{"e|{= s/a/b/ =}|:::|a", Options{}, "Perl"},
		{"e|::::|nonesuch", Options{}, "no such file"},
		{"e|::::|binary", Options{}, "add -0"},
		{"e|::::|long", Options{}, "128 KiB"},
		{"e|:::|{1..99999}|:::|{1..99999}", Options{}, "billion"},
		{"e", Options{With: []string{"nonesuch"}}, "--with nonesuch"},
		{"e", Options{Halt: "fail=1"}, "now,fail=1"},
		{"e", Options{Timeout: "200%"}, "give seconds"},
	} {
		c.options.Dir = dir
		if _, err := Parse(strings.Split(c.line, "|"), c.options); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v", c.line, err)
		}
	}
}

func TestHaltAndExitCode(t *testing.T) {
	for _, c := range []struct {
		halt    string
		exit    int
		printed string
	}{
		{"", 2, "0 7 0 9 0 "},
		{"now,fail=1", 9, "9 0 "},
		{"soon,fail=1", 9, "0 7 0 9 0 "},
		{"now,fail=2", 2, "7 0 9 0 "},
		{"now,fail=40%", 40, "7 0 9 0 "},
		{"now,success=2", 0, "0 9 0 "},
		{"now,done=1", 0, "0 "},
	} {
		r := newRig(t, t.TempDir(), Options{Halt: c.halt}, "sh", "-c", `printf "$0 "; exit $0`, ":::", "0", "7", "0", "9", "0")
		if exit := r.mergeAll(r.executeAll()); exit != c.exit || r.stdout.String() != c.printed {
			t.Errorf("--halt %s: exit %d, printed %q", c.halt, exit, &r.stdout)
		}
	}
	r := newRig(t, t.TempDir(), Options{Halt: "soon,fail=1"}, "e", ":::", "a", "b", "c")
	check(r.Merge(t.Context(), one(1), gridlet.Result{Exit: 1}))
	if err := r.Merge(t.Context(), one(0), gridlet.Result{}); !errors.Is(err, gridlet.ErrHalt) {
		t.Errorf("once the earlier tasks were in: %v", err)
	}
}

func TestJoblogSurvivesARestart(t *testing.T) {
	dir := t.TempDir()
	tree{"log": "earlier\n"}.write(dir)
	r := newRig(t, dir, Options{Joblog: "+log", Timeout: "1.5"}, "e", ":::", "a b", "c")
	results := []gridlet.Result{{Peer: "p", Exit: 3}, {Peer: "q", TimedOut: true}}
	r.mergeAll(results)
	exit := startRig(t, dir, r.spec).mergeAll(results)
	lines := strings.Split(string(must(os.ReadFile(filepath.Join(dir, "log")))), "\n")
	if exit != 2 || len(lines) != 4 || !strings.HasSuffix(lines[1], "\t-1\t15\te c") || !strings.HasSuffix(lines[2], "\t3\t0\te 'a b'") {
		t.Errorf("exit %d, log %q", exit, lines)
	}
}

func TestOutputIsInInputOrder(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(draw *rapid.T) {
		r := newRig(t, dir, Options{}, "e")
		var order []int
		want, failed := "", rapid.IntRange(0, 120).Draw(draw, "tasks")
		for index := range failed {
			order, want = append(order, r.Add([]string{"v"}, true)-1), want+fmt.Sprintln(index)
		}
		for _, index := range rapid.Permutation(append(order, order...)).Draw(draw, "order") {
			check(r.Merge(t.Context(), one(index), gridlet.Result{Exit: 1, Stdout: gridlet.Output{Inline: fmt.Appendln(nil, index)}}))
		}
		if r.stdout.String() != want || must(r.Finish(t.Context())) != min(failed, 101) {
			draw.Fatalf("printed %q", &r.stdout)
		}
	})
}

func TestEarlyOutputSpillsToDisk(t *testing.T) {
	r := newRig(t, t.TempDir(), Options{Copies: 12}, "e")
	var want []byte
	for index := 11; index >= 0; index-- {
		output := bytes.Repeat([]byte{byte(index)}, 1<<20)
		want = append(output, want...)
		if check(r.Merge(t.Context(), one(index), gridlet.Result{Stdout: gridlet.Output{Inline: output}})); r.printer.held > heldInMemory {
			t.Fatalf("%d bytes in memory", r.printer.held)
		}
	}
	if !bytes.Equal(r.stdout.Bytes(), want) {
		t.Error("the output differs")
	}
}

// Whatever the words, a task's names stay inside its folder.
func FuzzCommand(f *testing.F) {
	f.Add("-o{1/.}={//}/x", "../a.b", "{1..3}")
	f.Add("${#}{-1}{=", "/", "a\r\n\xff\xfe")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, word, value, other string) {
		for value, err := range Values(strings.NewReader(other), false) {
			if err == nil && (value == "" || strings.ContainsAny(value, "\n\x00")) {
				t.Errorf("read the value %q", value)
			}
		}
		if strings.Contains(word+value+other, "\x00") || isSeparator(word) || isSeparator(value) || isSeparator(other) {
			return
		}
		tasks, err := newTasks(&Spec{Command: listOf("e", word), Sources: must(parseSources([]string{":::", value, ":::", other}, folder(dir), Options{}))})
		if err != nil {
			return
		}
		task := tasks.at(tasks.count()-1, folder(dir))
		for _, name := range append(task.own, task.common...) {
			if !filepath.IsLocal(name) {
				t.Errorf("%q leaves the folder", name)
			}
			task.claim(other, name)
		}
	})
}
