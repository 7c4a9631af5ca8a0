package desktop

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"zing/agent/api"
)

func TestOfferIsReviewedAndAcceptedBeforeAnythingRuns(t *testing.T) {
	author, donor := newMachine(t, "studio"), newMachine(t, "laptop")
	author.admit(t, donor)
	write(t, filepath.Join(author.home.Descriptors(), "rev.yaml"), revDescriptor("1.0", ""))
	must(api.PublishDescriptor.Call(t.Context(), author.client, "rev"))
	dir := t.TempDir()
	write(t, filepath.Join(dir, "in"), "ab\ncd\n")
	ask := func() (printed string, last api.Job) {
		job := api.Submission{Argv: []string{"rev", "in"}, Dir: dir, Env: os.Environ(), RemoteOnly: true}
		must(api.Nothing{}, api.Submit.Call(t.Context(), author.client, job, func(event api.Event) error {
			if printed += string(event.Stdout); event.Job != nil {
				last = *event.Job
			}
			return nil
		}))
		return printed, last
	}

	u := newUser(t, donor.home)
	if _, job := ask(); !strings.Contains(job.Error, "has been offered") {
		t.Fatalf("before the offer was accepted, the job ended as %+v", job)
	}
	u.press("Library (1)")
	if n := <-u.notified; !strings.Contains(n.Title, "needs a descriptor") {
		t.Errorf("the notification is %v", n)
	}
	u.reads("Needed by studio")
	u.look("offer")
	u.press("Accept…")
	u.reads("rev {inputs}", "Signed by")
	u.press("Install")
	u.reads("Installed from")
	u.press("Library")
	if printed, job := ask(); printed != "ba\ndc\n" {
		t.Errorf("it printed %q and ended as %+v", printed, job)
	}
}

func revDescriptor(version, flag string) string {
	return `version: 1
about: {author: The lab, licence: MIT, version: "` + version + `"}
app:
  name: rev
  summary: Reverses each line.
  operands: {source: {role: input}}
  split: [{files: source, format: lines, run: [rev, ` + flag + `'{inputs}'], outputs: [{to: '-', merge: concatenate}]}]
  probe: {files: {in: ab}, steps: [{run: [rev, in], expect: [ba]}]}
`
}
