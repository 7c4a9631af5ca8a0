package terminal

import (
	"strings"
	"testing"

	"zing/agent/api"
)

func TestDrawGraph(t *testing.T) {
	var steps []api.Step
	for _, text := range []string{"a", "b a", "c a", "d a", "e b c d", "f e", "alone"} {
		words := strings.Fields(text)
		steps = append(steps, api.Step{Name: words[0], Needs: words[1:], Critical: strings.Contains("adef", words[0])})
	}
	want := "●\n├─○\n├─│─○\n● │ │\n●─┴─╯\n●\n○"
	if got := strings.Join(drawGraph(steps), "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
