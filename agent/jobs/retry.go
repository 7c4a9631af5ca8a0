package jobs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"zing/agent/api"
	"zing/gridlet"
	"zing/gridlet/flow"
)

// retry is what it takes to run an ended job again.
type retry struct {
	// Submission has only the part of its environment that holds no secret.
	Submission api.Submission
	// Values are those that a sweep read from standard input.
	Values []string
	// Lost means that the job needs standard input that was not kept.
	Lost bool
}

// keepForRetry returns nil for a job that went well, or whose form can be filled in again.
func (m *Manager) keepForRetry(j *job, ended api.Job) *retry {
	j.mu.Lock()
	submission := j.submission
	if submission == nil || ended.State == api.Done || ended.Origin != nil {
		j.mu.Unlock()
		return nil
	}
	j.env = submission.Env
	readInput := j.input != nil
	j.mu.Unlock()
	kept := &retry{Submission: *submission, Lost: readInput || submission.Piped && ended.Whole != ""}
	kept.Submission.Descriptors, kept.Submission.Env = nil, slices.DeleteFunc(slices.Clone(submission.Env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !slices.Contains([]string{"PATH", "PWD", "LANG", "TZ"}, name) && !strings.HasPrefix(name, "LC_")
	})
	values, complete := m.values.all(j)
	kept.Values, kept.Lost = values, kept.Lost || !complete
	return kept
}

// Retry submits a failed or cancelled command again, with the descriptors and the flow's file as they are now.
func (m *Manager) Retry(ctx context.Context, wish api.Repeat) (repeated api.Repeated, err error) {
	j, err := m.find(wish.ID)
	if err != nil {
		return repeated, err
	}
	if info := j.Snapshot(); info.Origin != nil && info.State.Ended() {
		id, err := m.Orders.Place(ctx, info.Origin.Order)
		return api.Repeated{IDs: []string{id}}, err
	}
	kept, err := m.retryOf(j)
	if err != nil {
		return repeated, err
	}
	s := kept.Submission
	s.Streams, s.Call = gridlet.Streams{}, false
	s.Detach, s.Terminal, s.Piped, s.Overwrite = true, false, false, wish.Replace
	if s.Deadline.Before(time.Now()) {
		if s.Deadline, s.Fallback = (time.Time{}), nil; s.Each != nil {
			s.Each.Fallback = nil
		}
	}
	switch {
	case s.Flow != nil:
		choice := s.Flow.Choice
		if s.Flow, err = flow.Load(s.Dir, s.Argv[len(s.Argv)-1]); err == nil {
			err = s.Flow.Choose(choice)
		}
		if err != nil {
			return repeated, err
		}
	case s.Each == nil && s.Batch == nil && !wish.Replace:
		if repeated.Exists = m.outputs(ctx, s.Argv, s.Dir, s.Env); len(repeated.Exists) > 0 {
			return repeated, nil
		}
	}
	err = m.Submit(ctx, s, func(event api.Event) error {
		repeated.IDs = []string{event.Job.ID}
		if s.Each != nil && s.Each.Stream {
			return m.Feed(api.Values{ID: event.Job.ID, Values: kept.Values})
		}
		return nil
	})
	return repeated, err
}

func (m *Manager) retryOf(j *job) (*retry, error) {
	stored, _, err := m.records.Get(j.id)
	switch state := j.Snapshot().State; {
	case err != nil:
		return nil, err
	case state != api.Failed && state != api.Cancelled:
		return nil, fmt.Errorf("job %s is %s; only one that failed or was cancelled is tried again", j.id, state)
	case j.Snapshot().Calls > 0:
		return nil, errors.New("this job stands for the calls that another program made; run that again")
	case stored.Retry == nil:
		return nil, errors.New("an earlier version of Zing kept too little of this job; run its command again")
	case stored.Retry.Lost:
		return nil, errors.New("what was piped into this job is gone; run its command again")
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if s := &stored.Retry.Submission; j.env != nil {
		s.Env = j.env
	} else {
		s.Env = slices.Concat(os.Environ(), s.Env)
	}
	return stored.Retry, nil
}
