package filtergraph

import (
	"fmt"
	"reflect"
	"testing"
)

// Each graph's filters, as inputs, name, options and outputs. An empty result is an error.
var graphs = map[string]string{
	"hflip":                                    `[] hflip [] []|`,
	" scale@a = 640 : h = -2 ,\n null":         `[] scale [{"" "640"} {"h" "-2"}] []|[] null [] []|`,
	"[0:v] split [a] [b] ; [a][b]overlay[v]":   `["0:v"] split [] ["a" "b"]|["a" "b"] overlay [] ["v"]|`,
	`crop='min(iw,9)':min(ih\,9)`:              `[] crop [{"" "min(iw,9)"} {"" "min(ih,9)"}] []|`,
	`subtitles=it\\\'s\\:1.srt`:                `[] subtitles [{"" "it's:1.srt"}] []|`,
	`drawtext=text='a\: [b]; c':x=1`:           `[] drawtext [{"text" "a: [b]; c"} {"x" "1"}] []|`,
	`ass=a.ass:force_style='Font=A,Size=9'`:    `[] ass [{"" "a.ass"} {"force_style" "Font=A,Size=9"}] []|`,
	`null=a\\,movie=x`:                         `[] null [{"" "a\\"}] []|[] movie [{"" "x"}] []|`,
	`'mov'\ie=x`:                               `[] movie [{"" "x"}] []|`,
	"drawtext=text=\\\\\\ :/fontfile=name.txt": `[] drawtext [{"text" " "} {"/fontfile" "name.txt"}] []|`,

	"": "", "null,": "", "null;;null": "", "[a null": "", "[]null": "", "null[a]null": "", "null=a]": "",
}

func TestParse(t *testing.T) {
	for text, want := range graphs {
		graph, err := Parse(text)
		got := ""
		for f := range graph.Filters() {
			got += fmt.Sprintf("%q %s %q %q|", f.Inputs, f.Name, f.Options(), f.Outputs)
		}
		if got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %s, %v; want %s", text, got, err, want)
		}
	}
}

// Whatever is read can be written and read again unchanged, as a graph and as options.
func FuzzParse(f *testing.F) {
	for text := range graphs {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		graph, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(graph.String()); !reflect.DeepEqual(again, graph) {
			t.Fatalf("%q is written as %q, which reads as %#v, %v", text, graph, again, err)
		}
		for filter := range graph.Filters() {
			options := filter.Options()
			if filter.SetOptions(options); !reflect.DeepEqual(filter.Options(), options) {
				t.Fatalf("%q are written as %q", options, filter.Args)
			}
		}
	})
}
