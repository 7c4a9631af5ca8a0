package bench

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"
)

const (
	// Under churn a donor is killed every so many seconds, and started again after so many.
	churnEvery, churnAway = 10, 5
	// churnMinutes of one core take the unequal donors three minutes.
	churnMinutes = 5
)

// An absence is a share of a core that was missing for a time, in seconds from a job's start.
type absence struct{ from, to, share float64 }

// timeFor is how long work takes with a capacity less its absences, which are in order and apart.
func timeFor(work, capacity float64, absences []absence) float64 {
	at := 0.0
	for _, a := range absences {
		for _, stretch := range [][2]float64{{a.from, capacity}, {a.to, capacity - a.share}} {
			until, rate := stretch[0], stretch[1]
			if work <= (until-at)*rate {
				return at + work/rate
			}
			work, at = work-(until-at)*rate, until
		}
	}
	return at + work/capacity
}

func (w *workload) churn(s *session) ([]figure, error) {
	return s.withJob(w, minute, churnMinutes, s.unequalFour(), func(j job) ([]figure, error) {
		var took float64
		var pieces int
		absences, err := j.underChurn(func(m *machine) error { return kill(m.agent) }, j.startAgent, func() (err error) {
			took, pieces, err = j.share(j.argv)
			return err
		})
		if err != nil {
			return nil, err
		}
		work := fmt.Sprintf("%s, unequal donors, one killed every %d s for %d s", w.title, churnEvery, churnAway)
		figures := []figure{ofLimit(work, took, timeFor(2*j.limit, j.capacity(), absences), pieces, 88)}

		parallel, err := j.startSSH()
		if err != nil {
			return figures, err
		}
		// Its chunks are as long as without churn, which the slower donors can still finish between two kills.
		dir, chunks := filepath.Join(j.dir, "chunks"), churnMinutes*fixedChunks
		if _, err := s.prepare(w, dir, j.units); err != nil {
			return figures, err
		}
		args, err := w.chunks(j.pool, dir, j.units, chunks)
		if err != nil {
			return figures, err
		}
		var theirs outcome
		_, err = j.underChurn(func(m *machine) error { return kill(m.sshd) }, parallel.connect, func() (err error) {
			theirs, err = parallel.run(dir, append([]string{"--retries", "100"}, args...)...)
			return err
		})
		if err != nil {
			return figures, err
		}
		return append(figures, figure{
			work: work, ours: fmt.Sprintf("%.1f s", took), value: theirs.wall / took, target: 2, unit: "×",
			reference: fmt.Sprintf("GNU parallel over ssh with --retries, %d chunks, %.1f s", chunks, theirs.wall),
		}), nil
	})
}

// underChurn takes the donors away one after another, the fastest first, while work runs.
func (p *pool) underChurn(leave, arrive func(*machine) error, work func() error) (absences []absence, err error) {
	began, ended := time.Now(), make(chan struct{})
	var workErr error
	go func() {
		defer close(ended)
		workErr = work()
	}()
	reach := func(seconds float64) bool {
		select {
		case <-time.After(time.Until(began.Add(time.Duration(seconds * float64(time.Second))))):
			return true
		case <-ended:
			return false
		}
	}
	for turn := 0; err == nil; turn++ {
		m, from := p.donors[turn%len(p.donors)], float64((turn+1)*churnEvery)
		if !reach(from) {
			break
		}
		absences = append(absences, absence{from, from + churnAway, m.share})
		if err = leave(m); err == nil && reach(from+churnAway) {
			err = arrive(m)
		}
	}
	<-ended
	return absences, errors.Join(err, workErr)
}
