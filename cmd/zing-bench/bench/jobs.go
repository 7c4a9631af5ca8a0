package bench

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const (
	// minute is the seconds of one core that most jobs take, with a margin for the sizing's error.
	minute = 63
	// fixedChunks is four for each donor, as is usually advised.
	fixedChunks = 16
)

// job is a workload of a known size, ready on a pool.
type job struct {
	*pool
	argv  []string
	units int
	// limit is its least time on two whole cores.
	limit float64
}

// withJob sizes a job to so many seconds of one core, and sets it up so many times over.
func (s *session) withJob(w *workload, seconds float64, times int, l layout, measure func(job) ([]figure, error)) ([]figure, error) {
	units, err := s.units(w, seconds)
	if err != nil {
		return nil, err
	}
	limit, err := s.limit(w, units)
	if err != nil {
		return nil, err
	}
	return s.withPool(l, func(p *pool) ([]figure, error) {
		// An agent tests an app before it first offers it, which is no part of a job's time.
		warm, err := s.prepare(w, p.work, max(w.probe/4, len(l.donors)))
		if err == nil {
			_, err = p.ask(p.me, append([]string{"run", "--remote-only", "--pieces", "2", "--"}, warm...)...)
		}
		if err = errors.Join(err, os.RemoveAll(p.work)); err != nil {
			return nil, err
		}
		argv, err := s.prepare(w, p.work, times*units)
		if err != nil {
			return nil, err
		}
		return measure(job{p, argv, times * units, float64(times) * limit})
	})
}

func ofLimit(work string, seconds, limit float64, pieces int, target float64) figure {
	return figure{
		work: work, ours: fmt.Sprintf("%.1f s in %d pieces", seconds, pieces), reference: fmt.Sprintf("the limit, %.1f s", limit),
		value: 100 * limit / seconds, target: target, unit: "%",
	}
}

func (s *session) onPair(w *workload, seconds float64, times int, target float64) ([]figure, error) {
	pair := s.pinnedPair()
	if w.inView {
		pair.allow = []string{"--any"}
	}
	return s.withJob(w, seconds, times, pair, func(j job) ([]figure, error) {
		took, pieces, err := j.share(j.argv)
		if err != nil {
			return nil, err
		}
		work := fmt.Sprintf("%s, a %.0f s job, two one-core donors", w.title, 2*j.limit)
		return []figure{ofLimit(work, took, j.limit, pieces, target)}, nil
	})
}

func (s *session) shortFilm() ([]figure, error) { return s.onPair(x264, 20, 1, 90) }

// capacity is the donors' shares of a core, summed.
func (p *pool) capacity() (cores float64) {
	for _, m := range p.donors {
		cores += m.share
	}
	return cores
}

func (w *workload) unequal(s *session) ([]figure, error) {
	return s.withJob(w, minute, 1, s.unequalFour(), func(j job) ([]figure, error) {
		took, pieces, err := j.share(j.argv)
		if err != nil {
			return nil, err
		}
		work := w.title + ", donors at 100, 50, 25 and 12%"
		figures := []figure{ofLimit(work, took, 2*j.limit/j.capacity(), pieces, 95)}
		parallel, err := j.startSSH()
		if err != nil {
			return figures, err
		}
		for _, rival := range []struct {
			name string
			// The rival gets one part in shrink of the job, because it is slow.
			chunks, shrink int
			target         float64
		}{
			{"an equal split (3 × a third of the job)", len(j.donors), 3, 2},
			{fmt.Sprintf("GNU parallel over ssh, %d chunks", fixedChunks), fixedChunks, 1, 1},
		} {
			dir, units := filepath.Join(j.dir, fmt.Sprint("chunks", rival.chunks)), j.units/rival.shrink
			if _, err := s.prepare(w, dir, units); err != nil {
				return figures, err
			}
			args, err := w.chunks(j.pool, dir, units, rival.chunks)
			if err != nil {
				return figures, err
			}
			ran, err := parallel.run(dir, args...)
			if err != nil {
				return figures, err
			}
			theirs := ran.wall * float64(rival.shrink)
			figures = append(figures, figure{
				work: work, ours: fmt.Sprintf("%.1f s", took), reference: fmt.Sprintf("%s, %.1f s", rival.name, theirs),
				value: theirs / took, target: rival.target, unit: "×",
			})
		}
		return figures, nil
	})
}

func (s *session) slowLinks() ([]figure, error) {
	slow := s.pinnedPair()
	slow.bitsPerSecond = 20e6
	return s.withJob(x264, minute, 1, slow, func(j job) ([]figure, error) {
		took, pieces, err := j.share(j.argv)
		input, statErr := os.Stat(filepath.Join(j.work, "in.mp4"))
		if err = cmp.Or(err, statErr); err != nil {
			return nil, err
		}
		transfer := 8 * float64(input.Size()) / float64(slow.bitsPerSecond)
		f := ofLimit("x264, two one-core donors, 20 Mbit/s links", took, max(j.limit, transfer), pieces, 93)
		f.reference = fmt.Sprintf("the larger of compute, %.1f s, and transfer, %.1f s", j.limit, transfer)
		return []figure{f}, nil
	})
}

func (s *session) bigInput() ([]figure, error) {
	return s.withPool(s.pinnedPair(), func(p *pool) ([]figure, error) {
		kilobytes := s.scaled(2_000_000)
		argv, err := s.prepare(&workload{generate: writeText, command: "zstd -q -3 in.txt"}, p.work, kilobytes)
		if err != nil {
			return nil, err
		}
		took, pieces, err := p.share(argv)
		if err != nil {
			return nil, err
		}
		var figures []figure
		for i, m := range p.machines() {
			peak, err := m.peakMegabytes()
			if err != nil {
				return nil, err
			}
			whose := "the submitter"
			if i > 0 {
				whose = fmt.Sprint("donor ", i)
			}
			figures = append(figures, figure{
				work: fmt.Sprintf("zstd on %.1f GB, peak memory of %s's agent", float64(kilobytes)/1e6, whose),
				ours: fmt.Sprintf("%.1f s in %d pieces", took, pieces), value: peak, target: bigInputMegabytes, unit: " MB", atMost: true,
			})
		}
		return figures, nil
	})
}
