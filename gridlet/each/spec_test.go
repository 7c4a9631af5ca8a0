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
		"names": "a\n\nb\nc\n\n", "values": "x\r\n\r\n\r\nz\r\n\r\n", "bare": "echo", "dos": "#!/bin/sh -u\r\n",
	}.write(dir)
	for _, c := range []struct {
		line        string
		options     Options
		tasks       int
		first, last string
	}{
		{"echo :::: windows", Options{}, 2, "echo|a b", "echo|c"},
		{"echo {1}={2} :::: names ::::+ values", Options{}, 3, "echo|a=x", "echo|c=z"},
		{"echo :::: wide", Options{}, 2, "echo|a b", "echo|c"},
		{"echo :::: nulls", Options{Null: true}, 2, "echo|a b", "echo|c\n"},
		{"echo ::: x :::: -", Options{Stdin: strings.NewReader("1\n2")}, 2, "echo|x|1", "echo|x|2"},
		{"echo", Options{Stdin: strings.NewReader("1\n2"), Gather: true}, 2, "echo|1", "echo|2"},
		{"echo ::: {1..30000} ::: {1..30000}", Options{}, 900_000_000, "echo|1|1", "echo|30000|30000"},
		{"echo ::: {010..-5..4}", Options{}, 4, "echo|010", "echo|-02"},
		{"echo", Options{Copies: 3}, 3, "echo", "echo"},
		{"echo {} {#}", Options{Copies: 3}, 3, "echo|1|1", "echo|3|3"},
		{"echo {} {#} ::: a b", Options{Copies: 2}, 4, "echo|a|1", "echo|b|4"},
		{"echo a{3} ${1} ${#} {x} ::: v", Options{}, 1, "echo|a{3}|${1}|${#}|{x}|v", "echo|a{3}|${1}|${#}|{x}|v"},
		{"./bare ::: 1 2", Options{}, 2, "sh|./bare|1", "sh|./bare|2"},
		{"./dos ::: 1 2", Options{}, 2, "sh|-u|./dos|1", "sh|-u|./dos|2"},
	} {
		r := newRig(t, dir, c.options, strings.Fields(c.line)...)
		if n := r.Outline().Units; n != c.tasks || r.command(0) != c.first || r.command(n-1) != c.last {
			t.Errorf("%s: %d tasks, from %q to %q", c.line, n, r.command(0), r.command(n-1))
		}
	}
}

func TestBadInputNamesItsCause(t *testing.T) {
	dir := t.TempDir()
	tree{"table": "a,b\n", "binary": "\x7fELF\x00", "long": strings.Repeat("x", 200_000)}.write(dir)
	for _, c := range []struct {
		line    string
		options Options
		want    string
	}{
		{"echo", Options{Resume: true}, "--joblog"},
		{"echo|:::|a", Options{Resume: true, Joblog: "table"}, "not a job log"},
		{"echo|:::|a", Options{Colsep: "("}, "--colsep"},
		{"echo|:::|a|b", Options{Checkpoint: "saved"}, "its own checkpoint"},
		{"echo|:::|a", Options{Pipe: true}, "in place of values"},
		{"echo", Options{Pipe: true, Block: "2T"}, "--block"},
		{"echo", Options{PipePart: true}, "-a"},
		{"echo", Options{Results: "all.csv"}, "--results"},
		{"./nonesuch|:::|a", Options{}, "no such file"},
		{"echo|{= s/a/b/ =}|:::|a", Options{}, "Perl"},
		{"echo|::::|nonesuch", Options{}, "no such file"},
		{"echo|::::|binary", Options{}, "add -0"},
		{"echo|::::|long", Options{}, "128 KiB"},
		{"echo|:::|{1..99999}|:::|{1..99999}", Options{}, "billion"},
		{"echo", Options{With: []string{"nonesuch"}}, "--with nonesuch"},
		{"echo", Options{Halt: "fail=1"}, "now,fail=1"},
		{"echo", Options{Timeout: "200%"}, "give seconds"},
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
	r := newRig(t, t.TempDir(), Options{Halt: "soon,fail=1"}, "echo", ":::", "a", "b", "c")
	check(r.Merge(t.Context(), one(1), gridlet.Result{Exit: 1, InPlace: true}))
	if err := r.Merge(t.Context(), one(0), gridlet.Result{}); !errors.Is(err, gridlet.ErrHalt) {
		t.Errorf("once the earlier tasks were in: %v", err)
	}
}

func TestJoblogSurvivesARestart(t *testing.T) {
	dir := t.TempDir()
	tree{"log": "earlier\n"}.write(dir)
	r := newRig(t, dir, Options{Joblog: "+log", Timeout: "1.5"}, "echo", ":::", "a b", "c")
	results := []gridlet.Result{{Peer: "p", Exit: 3, InPlace: true}, {Peer: "q", TimedOut: true}}
	r.mergeAll(results)
	exit := startRig(t, dir, r.spec, "").mergeAll(results)
	lines := strings.Split(string(must(os.ReadFile(filepath.Join(dir, "log")))), "\n")
	if exit != 2 || len(lines) != 4 || !strings.HasSuffix(lines[1], "\t-1\t15\techo c") || !strings.HasSuffix(lines[2], "\t3\t0\techo 'a b'") {
		t.Errorf("exit %d, log %q", exit, lines)
	}
}

func TestOutputIsInInputOrder(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(draw *rapid.T) {
		r := newRig(t, dir, Options{}, "echo")
		var order []int
		want, failed := "", rapid.IntRange(0, 120).Draw(draw, "tasks")
		for index := range failed {
			order, want = append(order, r.Add([]string{"v"}, true)-1), want+fmt.Sprintln(index)
		}
		for _, index := range rapid.Permutation(append(order, order...)).Draw(draw, "order") {
			check(r.Merge(t.Context(), one(index), gridlet.Result{Exit: 1, InPlace: true, Stdout: gridlet.Output{Inline: fmt.Appendln(nil, index)}}))
		}
		if r.stdout.String() != want || must(r.Finish(t.Context())) != min(failed, 101) {
			draw.Fatalf("printed %q", &r.stdout)
		}
	})
}

func TestEarlyOutputSpillsToDisk(t *testing.T) {
	r := newRig(t, t.TempDir(), Options{Copies: 12}, "echo")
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
		tasks, err := newTasks(&Spec{Command: listOf("echo", word), Sources: must(parseSources([]string{":::", value, ":::", other}, folder(dir), Options{}))})
		if err != nil {
			return
		}
		new(script).scan(word+other, []string{value})
		task := tasks.at(tasks.count()-1, folder(dir))
		for _, name := range append(task.own, task.common...) {
			if !filepath.IsLocal(name) {
				t.Errorf("%q leaves the folder", name)
			}
			task.trustByName(other)
			task.patternOf(name)
		}
	})
}
