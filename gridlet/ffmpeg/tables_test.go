package ffmpeg_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/vet"
)

func TestDonorsRunOnlyListedFilters(t *testing.T) {
	shipped, err := descriptors.NewLibrary("").Find(descriptors.KindApp, "ffmpeg")
	must(t, err)
	text := "override: true\n" + string(shipped.Data())
	head, rest, _ := strings.Cut(text, "    tables:\n")
	_, tail, _ := strings.Cut(rest, "\n  unsplit:\n")
	with := func(tables string) string { return head + "    tables: " + tables + "\n  unsplit:\n" + tail }
	for _, c := range []struct{ descriptor, graph, refusal string }{
		{text, "[in] scale=2:2 , hqdn3d@x [out]", ""},
		{text, `null=a\,movie=x`, ""},
		{text, `null=a\\,movie=x`, `"movie=x" is not known`},
		{text, `'mov'ie=x`, `"movie=x" is not known`},
		{text, "drawtext=/text=secret", "is not known"},
		{text, "null;[a", "lacks its ]"},
		{text, "kirsch", "is not known"},
		{with("{filters: {perFrame: [kirsch]}}"), "kirsch,hflip", ""},
		{with("{filters: {perframe: [kirsch]}}"), "hflip", "filters.perFrame"},
		{strings.Replace(text, "driver: ffmpeg", "driver: other", 1), "hflip", "no driver"},
	} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, "own.yaml"), []byte(c.descriptor), 0o600))
		app, err := descriptors.NewLibrary(dir).App("ffmpeg")
		must(t, err)
		err = vet.Permit(app, gridlet.Command{Argv: []string{"ffmpeg", "-i", "a", "-vf", c.graph, "b"}})
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s gave %v, not %q", c.graph, err, c.refusal)
		}
	}
}
