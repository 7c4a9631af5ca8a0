package bench

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// The memory that an agent must stay under, with very many tasks and with a very large input.
const manyTasksMegabytes, bigInputMegabytes = 300, 200

func numbers(count int) []string {
	list := make([]string, count)
	for i := range list {
		list[i] = strconv.Itoa(i + 1)
	}
	return list
}

func (p *pool) each(args ...string) (outcome, error) {
	return p.ask(p.me, append([]string{"each", "--remote-only", "--"}, args...)...)
}

// echoRate is the tasks a second at which run echoes so many numbers, given in a file.
func (p *pool) echoRate(count int, run func(file string) (outcome, error)) (float64, error) {
	want := numbers(count)
	if err := os.WriteFile(filepath.Join(p.work, "values"), []byte(strings.Join(want, "\n")+"\n"), 0o600); err != nil {
		return 0, err
	}
	ran, err := run("values")
	if got := strings.Fields(ran.stdout); err == nil && len(got) != count {
		err = fmt.Errorf("%d of %d tasks printed", len(got), count)
	}
	return float64(count) / ran.wall, err
}

func (p *pool) ourEchoRate(count int) (float64, error) {
	return p.echoRate(count, func(file string) (outcome, error) { return p.each("echo", "::::", file) })
}

func rates(work string, ours float64, rival string, theirs, target float64) figure {
	return figure{
		work: work, ours: fmt.Sprintf("%.0f/s", ours), reference: fmt.Sprintf("%s, %.0f/s", rival, theirs),
		value: ours / theirs, target: target, unit: "×",
	}
}

func (s *session) noOps() ([]figure, error) {
	return s.withPool(unpinned(2, 1, "echo"), func(p *pool) ([]figure, error) {
		ours, err := p.ourEchoRate(s.scaled(5000))
		if err != nil {
			return nil, err
		}
		parallel, err := p.startSSH()
		if err != nil {
			return nil, err
		}
		var figures []figure
		for _, rival := range []struct {
			name   string
			tasks  int
			argv   []string
			target float64
		}{
			{"GNU parallel here", 1500, []string{"parallel", "--will-cite", "--plain", "-k", "-j2"}, 2},
			{"GNU parallel over ssh", 200, append(slices.Clone(parallel.argv), "-k"), 0},
			{"xargs here, the limit", 5000, []string{"xargs", "-n1", "-P2"}, 0.8},
		} {
			theirs, err := p.echoRate(s.scaled(rival.tasks), func(file string) (outcome, error) {
				return s.timed(p.me.command(append(rival.argv, "-a", file, "/bin/echo")...), p.work)
			})
			if err != nil {
				return figures, err
			}
			figures = append(figures, rates("No-op tasks, sandboxed, on two peers", ours, rival.name, theirs, rival.target))
		}
		return figures, nil
	})
}

func (s *session) fileTasks() ([]figure, error) {
	return s.withPool(unpinned(2, 1, "cp"), func(p *pool) ([]figure, error) {
		ourNames, theirNames := numbers(s.scaled(1500)), numbers(s.scaled(50))
		content := make([]byte, 100_000)
		for _, name := range ourNames {
			rand.Read(content)
			if err := os.WriteFile(filepath.Join(p.work, name), content, 0o600); err != nil {
				return nil, err
			}
		}
		ours, err := p.each(append([]string{"cp", "{}", "{}.ours", ":::"}, ourNames...)...)
		if err != nil {
			return nil, err
		}
		parallel, err := p.startSSH()
		if err != nil {
			return nil, err
		}
		theirs, err := parallel.run(p.work, append([]string{"--trc", "{}.theirs", "cp {} {}.theirs", ":::"}, theirNames...)...)
		files, listErr := os.ReadDir(p.work)
		if err = cmp.Or(err, listErr); err != nil {
			return nil, err
		}
		if want := 2*len(ourNames) + len(theirNames); len(files) != want {
			return nil, fmt.Errorf("%d files, not %d", len(files), want)
		}
		return []figure{rates("Tasks with a 100 kB file in and out", float64(len(ourNames))/ours.wall,
			"GNU parallel over ssh", float64(len(theirNames))/theirs.wall, 20)}, nil
	})
}

func (s *session) oneSecondTasks() ([]figure, error) {
	return s.withPool(unpinned(5, 2, "sleep"), func(p *pool) ([]figure, error) {
		rounds := s.scaled(10)
		ran, err := p.each(append([]string{"sleep", ":::"}, slices.Repeat([]string{"1"}, 10*rounds)...)...)
		if err != nil {
			return nil, err
		}
		return []figure{{
			work: fmt.Sprintf("%d tasks of 1 s on 10 slots", 10*rounds), ours: fmt.Sprintf("%.2f s", ran.wall),
			reference: fmt.Sprintf("every slot in use, %d s", rounds), value: 100 * float64(rounds) / ran.wall, target: 98, unit: "%",
		}}, nil
	})
}

func (s *session) manyTasks() ([]figure, error) {
	return s.withPool(unpinned(2, 1, "echo"), func(p *pool) ([]figure, error) {
		few, many := s.scaled(10_000), s.scaled(100_000)
		fewRate, err := p.ourEchoRate(few)
		if err != nil {
			return nil, err
		}
		manyRate, err := p.ourEchoRate(many)
		peak, peakErr := p.me.peakMegabytes()
		if err = cmp.Or(err, peakErr); err != nil {
			return nil, err
		}
		work := humanize.Comma(int64(many)) + " tasks"
		return []figure{
			rates(work, manyRate, humanize.Comma(int64(few))+" tasks", fewRate, 0.8),
			{work: work + ", peak memory of the submitter's agent", value: peak, target: manyTasksMegabytes, unit: " MB", atMost: true},
		}, nil
	})
}
