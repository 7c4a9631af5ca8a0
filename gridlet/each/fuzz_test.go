package each

import (
	"bufio"
	"os/exec"
	"strings"
	"testing"
	"testing/iotest"
)

func FuzzOptions(f *testing.F) {
	f.Add("soon,fail=20%", "1h30m", "{01..10..3}")
	f.Add("now,success=1", "2.5", "{-3..9223372036854775807}")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, halt, timeout, value string) {
		if isSeparator(value) {
			return
		}
		spec, err := Parse([]string{"true", ":::", value}, Options{Dir: dir, Halt: halt, Timeout: timeout})
		if err != nil {
			return
		}
		if count := must(newTasks(spec)).count(); spec.Timeout < 0 || count < 0 || count > mostTasks {
			t.Errorf("it has %d tasks of %v each", count, spec.Timeout)
		}
	})
}

// Whatever the separators, the blocks are the input, and each but the last ends between two records.
func FuzzBlocks(f *testing.F) {
	f.Add(">a\n1\n>b\n2\n>c\n", ">", "\n", uint8(4), uint8(0))
	f.Add("1\n2\n3\n4", "", "\n", uint8(1), uint8(3))
	f.Add("abab", "ab", "", uint8(1), uint8(1))
	f.Fuzz(func(t *testing.T, input, start, end string, size, records uint8) {
		if size == 0 || records > 0 && start+end == "" || len(input) > 10_000 {
			return
		}
		pipe := Pipe{Start: []byte(start), End: []byte(end), Size: int(size), Records: int(records)}
		blocks, rest := bufio.NewScanner(iotest.OneByteReader(strings.NewReader(input))), input
		for blocks.Split(pipe.split()); blocks.Scan(); {
			var follows bool
			rest, follows = strings.CutPrefix(rest, blocks.Text())
			if !follows || rest != "" && (!strings.HasSuffix(blocks.Text(), end) || !strings.HasPrefix(rest, start)) {
				t.Fatalf("the block %q comes before %q", blocks.Text(), rest)
			}
		}
		if rest != "" {
			t.Errorf("%q is in no block", rest)
		}
	})
}

func FuzzValueInShellText(f *testing.F) {
	for _, value := range []string{"", "a b", "it's", `"$(exit 1)" \`, "`exit 1`", "*", "a\nb", "-n"} {
		f.Add(value)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, value string) {
		if strings.Contains(value, "\x00") || len(value) > 1000 || strings.HasSuffix(value, "\n") {
			return
		}
		spec := &Spec{Shell: "sh", Command: listOf(`printf '<%s>' {} "{}" '{}' "$(printf %s {})"`), Sources: []Source{{Values: listOf(value)}}}
		argv := must(newTasks(spec)).at(0, folder(dir)).typed
		if got, _ := exec.Command(argv[0], argv[1:]...).Output(); string(got) != strings.Repeat("<"+value+">", 4) {
			t.Errorf("%q gives %q", argv, got)
		}
	})
}
