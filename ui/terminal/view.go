package terminal

import (
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/kballard/go-shellquote"

	"zing/agent/api"
)

// printView lists what donors may read of this machine, and what they have.
func printView(w io.Writer, view *api.View) {
	if view == nil {
		return
	}
	row(w)
	row(w, "Software", shellquote.Join(append([]string{"system"}, view.Software...)...))
	for _, list := range []struct {
		title string
		names []string
	}{{"Named", view.Named}, {"Learnt", view.Learnt}, {"Names in", view.Listed}, {"Variables", view.Variables}, {"Sent", view.Sent}} {
		if len(list.names) > 0 {
			row(w, list.title, shellquote.Join(list.names...))
		}
	}
	if view.Files > 0 {
		row(w, "In all", fmt.Sprintf("%s of %s left this machine", humanize.Bytes(uint64(view.Bytes)), count(view.Files, "file")))
	}
}
