package progress

import (
	"testing"

	"zing/agent/api"
)

func TestATailShowsDraftsAndNothingTwice(t *testing.T) {
	type step struct{ logged, draft string }
	for want, steps := range map[string][]step{
		"a\nb\nc\n":        {{"", "a\n"}, {"", "a\nb"}, {"a\nb\n", "c\n"}, {"c\n", ""}},
		"one\ntwo\n3\n":    {{"", "one\ntwo\n"}, {"", ""}, {"", "one\n"}, {"", "one\ntwo\n3"}, {"one\n", "two\n3"}, {"two\n3\n", ""}},
		"a\nat 1\n|at 2\n": {{"", "a\nat 1\n"}, {"", "a\nat 2"}, {"a\nat 2\n", ""}},
		"x\n|tag x\ny\n":   {{"", "x\n"}, {"tag x\n", ""}, {"y\n", ""}},
	} {
		log, shown, offset := NewTracker(api.Job{}, t.TempDir(), nil).Stdout, "", int64(0)
		tail := Tail{Log: log, Send: func(data []byte) error { shown += string(data); return nil }, Retract: func() error { shown += "|"; return nil }}
		for _, step := range steps {
			if _, err := log.Write([]byte(step.logged)); err != nil {
				t.Fatal(err)
			}
			// A draft that the log has outgrown must not show again.
			errStale := tail.SendFrom(&offset)
			log.SetDraft([]byte(step.draft))
			if err := tail.SendFrom(&offset); err != nil || errStale != nil {
				t.Fatal(errStale, err)
			}
		}
		if err := log.Close(); err != nil || shown != want {
			t.Errorf("showed %q, want %q (%v)", shown, want, err)
		}
	}
}
