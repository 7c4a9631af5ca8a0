package plan_test

import (
	"testing"

	"zing/gridlet"
)

func TestAFailedPiecesErrorsNameTheUsersFile(t *testing.T) {
	d := newFixture(t)
	d.write("odd;name.txt", "a\nb\n")
	job, _ := d.job("sed -e s/a/b/ --to out odd;name.txt")
	piece, err := job.Cut(t.Context(), unit(1), 1)
	d.must(err)
	said := "sed: can't read " + piece.Inputs[0].Name + ": \x1bbroken\n"
	d.must(job.(gridlet.Translator).ShowErrors(unit(1), gridlet.Result{Exit: 2, Stderr: gridlet.Output{Inline: []byte(said)}}))
	if got := d.stderr.String(); got != "sed: can't read odd;name.txt: broken\n" {
		t.Errorf("it shows %q for %q", got, said)
	}
}
