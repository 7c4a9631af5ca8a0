package submit

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"zing/agent/api"
	"zing/agent/lease"
	"zing/gridlet/placement"
)

// judge applies a job's needs to adverts. Every lease's goroutine uses it.
type judge struct {
	mu              sync.Mutex
	require, prefer *placement.Matcher
}

func newJudge(needs placement.Needs) (*judge, error) {
	if !needs.Any() {
		return nil, nil
	}
	require, requireErr := placement.New(needs.Conditions())
	prefer, preferErr := placement.New(needs.Prefer)
	return &judge{require: require, prefer: prefer}, errors.Join(requireErr, preferErr)
}

// unfit is a machine that fails some of a job's requirements.
type unfit struct{ clauses []string }

func (u unfit) Error() string { return "it doesn't meet `" + strings.Join(u.clauses, "` or `") + "`" }

// Unwrap makes it a refusal, so that the machine is asked again in time.
func (u unfit) Unwrap() error { return &lease.Refusal{Why: u.Error()} }

// check is applied to all terms, so a requirement that breaks ends the lease and its pieces move.
func (j *judge) check(advert *placement.Advert) error {
	if j == nil {
		return nil
	}
	if advert == nil {
		return &lease.Refusal{Why: "it says nothing of itself"}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if clauses := j.require.Unmet(nil, advert); len(clauses) > 0 {
		return unfit{clauses}
	}
	return nil
}

// checkMember first gives the advert the name by which the user knows that machine.
func (j *judge) checkMember(m *member, advert *placement.Advert) error {
	if advert != nil {
		advert.Name = m.Name
	}
	return j.check(advert)
}

// unwished counts the preferences that a checked advert doesn't meet.
func (j *judge) unwished(advert *placement.Advert) int {
	if j == nil {
		return 0
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.prefer.Unmet(nil, advert))
}

func checkNeeds(s *api.Submission) error {
	switch {
	case s.Needs.Together && (s.Each == nil || s.Each.Stream):
		return errors.New("only the listed tasks of a sweep can start together")
	case hasFallback(s) && s.Deadline.IsZero():
		return errors.New("a fallback is used only to meet a deadline; add --deadline")
	case hasFallback(s) && (s.Verify > 0 || s.Each != nil && s.Each.Stream):
		return errors.New("a fallback goes neither with --verify, as its results differ, nor with values that are still arriving")
	}
	return s.Needs.Check()
}

// keepAway holds a described command to other machines if this one is unfit, since it might else run here whole.
func (r *run) keepAway() {
	if r.judge == nil || r.Each != nil || r.RemoteOnly {
		return
	}
	request := lease.Request{Program: filepath.Base(r.Argv[0])}
	if app, err := r.Library.AppFor(request.Program); err == nil {
		request.App = app.Name
	}
	if here, ok := errors.AsType[unfit](r.judge.check(r.Donor.Advert(r.ctx, request, r.Env))); ok {
		r.RemoteOnly, r.unfitHere = true, here.clauses
	}
}

// exclusions says how many machines each requirement excluded, if any did.
func (r *run) exclusions() string {
	var unmet [][]string
	if r.unfitHere != nil {
		unmet = append(unmet, r.unfitHere)
	}
	for _, m := range r.crew.members {
		unmet = append(unmet, m.unmet)
	}
	if len(slices.Concat(unmet...)) == 0 {
		return ""
	}
	return fmt.Sprintf("%s machines", placement.Explain(unmet))
}
