package cmdline_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"zing/descriptors"
	"zing/gridlet/plan/cmdline"
)

var grammars = map[string]string{
	"gnu": `
  options:
    keep: [-k, --keep]
    level: {pattern: '-(\d+)'}
    cores: {names: [-T, --threads], value: '\d+'}
    target: {names: [-o], role: output}
  operands:
    sources: {role: input, repeat: true}`,
	"word": `
  options:
    source: {names: [-i], role: input}
    codec: {names: [-c], suffix: '(:\w+)+', value: '\w+'}
    pair: {names: [-pair], value: [a|b, '\d']}
    undo: [+repage]
    chain:
      names: [-vf]
      list:
        separator: ','
        items:
          scale: {names: [scale], value: '[\d:-]+'}
          flip: [flip]
          text: {names: [text], list: {separator: ':', items: {font: {names: [font], role: side}, free: {pattern: 'say=(.*)'}}}}
    other: {pattern: '-x\w+', value: .*}
  operands:
    target: {role: output}`,
	"glued": `
  options:
    ini: {pattern: '(\w+\.ini)', expand: value}
    width: {names: [+W, Width], value: '\d+'}
    cores: {names: [+WT], value: '\d+'}
    display: [-D]
  operands:
    scene: {role: input}`,
}

func grammar(t testing.TB, syntax string) *descriptors.CommandLine {
	t.Helper()
	text := "version: 1\napp:\n  name: tool\n  split: {range: 1, run: tool, outputs: {to: out}}\n  syntax: " + syntax + grammars[syntax]
	descriptor, err := descriptors.NewSource("tool.yaml", []byte(text)).Load()
	if err != nil {
		t.Fatal(err)
	}
	return &descriptor.App.CommandLine
}

func expand(arg cmdline.Arg) ([]string, error) {
	switch arg.Value() {
	case "size.ini":
		return []string{"width=8", "-d"}, nil
	case "ring.ini":
		return []string{"ring.ini"}, nil
	}
	return nil, errors.New("no such file")
}

func sketch(line cmdline.Line) string {
	var parts []string
	for arg := range line.All() {
		if len(arg.Items) == 0 {
			parts = append(parts, fmt.Sprintf("%s%s=%s", arg.Key, arg.Suffix, strings.Join(arg.Values, "+")))
		}
	}
	return strings.Join(parts, " ")
}

func TestKnownLines(t *testing.T) {
	for _, c := range []struct{ syntax, words, want string }{
		{"gnu", "-k19T2 a --threads=3 --threads 4 -ob -", "keep= level=19 cores=2 sources=a cores=3 cores=4 target=b sources=-"},
		{"gnu", "-kT 2 -- -k +x", "keep= cores=2 sources=-k sources=+x"},
		{"gnu", "", ""},
		{"word", "-i -c -c:v:0 x264 +repage -pair a 1 -xy -i out", "source=-c codec:v:0=x264 undo= pair=a+1 other=-i target=out"},
		{"word", `-vf scale=2:-2,flip,text=font=f.ttf:say='a,b:c'\,d out`, `scale=2:-2 flip= font=f.ttf free='a,b:c'\,d target=out`},
		{"glued", "+w320 +WT2 WIDTH=4 size.ini s.pov", "width=320 cores=2 width=4 width=8 display= scene=s.pov"},
	} {
		line := cmdline.Parse(grammar(t, c.syntax), strings.Fields(c.words), expand)
		if got := sketch(line); got != c.want || line.Unknown != "" || !line.Complete {
			t.Errorf("%s: got %q (%s), want %q", c.words, got, line.Unknown, c.want)
		}
	}
}

func TestDoubtfulLines(t *testing.T) {
	for _, c := range []struct {
		syntax, words, names string
		complete             bool
	}{
		{"gnu", "-kz a", `"-z"`, false},
		{"gnu", "--kee a", `"--kee"`, false},
		{"gnu", "--keep=1 a", `"--keep"`, false},
		{"gnu", "a -T", "-T lacks", false},
		{"gnu", "-Tmany a", `"-Tmany"`, true},
		{"word", "-i:v a out", `"-i:v"`, false},
		{"word", "one two", `"two"`, false},
		{"word", "-pair c 1 out", `"-pair c 1"`, true},
		{"word", "-vf flip,reverse out", `"reverse"`, true},
		{"word", "-vf flip=1 out", `"flip=1"`, true},
		{"word", "-vf text=size=3 out", `"size=3"`, true},
		{"glued", "+WL0", `"+WL0"`, true},
		{"glued", "Height=3", `"Height=3"`, false},
		{"glued", "ring.ini", "can't be followed", false},
		{"glued", "lost.ini", "no such file", false},
	} {
		line := cmdline.Parse(grammar(t, c.syntax), strings.Fields(c.words), expand)
		if !strings.Contains(line.Unknown, c.names) || line.Complete != c.complete {
			t.Errorf("%s: got %q, complete %v", c.words, line.Unknown, line.Complete)
		}
	}
}

func words(line cmdline.Line, rename cmdline.Rename) []string {
	var all []string
	for _, arg := range line.Args {
		all = append(all, arg.Words(rename)...)
	}
	return all
}

func TestFilesAreRenamedAtAnyDepthAndOwnTheOptionsBeforeThem(t *testing.T) {
	line := cmdline.Parse(grammar(t, "word"), strings.Fields("-c a -i in -vf flip,text=font=f:say=f out"), nil)
	got := strings.Join(words(line, func(arg cmdline.Arg) string { return arg.Option.Role }), " ")
	if want := "-c a -i input -vf flip,text=font=side:say=f output"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	var files []int
	for _, arg := range line.Args {
		files = append(files, arg.File)
	}
	if !slices.Equal(files, []int{0, 0, 1, 1}) {
		t.Errorf("the arguments belong to the files %v", files)
	}
}

// A donor reads again what a submitter has written out, so the two must agree.
func checkRewriting(t interface{ Fatalf(string, ...any) }, g *descriptors.CommandLine, given []string) {
	line := cmdline.Parse(g, given, nil)
	written := words(line, cmdline.Arg.Value)
	if line.Unknown != "" || slices.Contains(given, "--") {
		return
	}
	if again := cmdline.Parse(g, written, nil); again.Unknown != "" || sketch(again) != sketch(line) {
		t.Fatalf("%q was written as %q, which reads as %q (%s)", given, written, sketch(again), again.Unknown)
	}
}

func TestALineWrittenOutReadsTheSame(t *testing.T) {
	vocabulary := strings.Fields("-k -k9 -19k -T2 -kT 3 --threads=4 -o a - -i -c:v -pair b -vf flip,scale=1 text=font=f +repage +w3 width=5 -d")
	for syntax := range grammars {
		g := grammar(t, syntax)
		rapid.Check(t, func(t *rapid.T) {
			checkRewriting(t, g, rapid.SliceOfN(rapid.SampledFrom(vocabulary), 0, 4).Draw(t, "words"))
		})
	}
}

func FuzzParse(f *testing.F) {
	f.Add("-k19T2 a --threads=3")
	f.Add(`-vf scale=2:-2,text=font=f:say='a,b'\, out`)
	f.Add("+w320 Width=4 s.pov")
	all := []*descriptors.CommandLine{grammar(f, "gnu"), grammar(f, "word"), grammar(f, "glued")}
	f.Fuzz(func(t *testing.T, text string) {
		for _, g := range all {
			checkRewriting(t, g, strings.Split(text, " "))
		}
	})
}
