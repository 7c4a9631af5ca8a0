package bench

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
)

// quickMilliseconds is the most that a command should take if it starts no app.
const quickMilliseconds = 50

// quickCommands run in this order, again and again. JOB is the id of an ended job.
var quickCommands = []string{
	"version", "help", "completion bash", "status", "peers", "top", "doctor", "invite", "circle list", "circle name", "favours",
	"jobs", "jobs --json", "job show JOB", "job logs JOB", "job wait JOB", "config", "config cache 2GB", "allow", "allow echo",
	"pause", "snooze", "drain", "resume", "shim", "descriptors list", "descriptors check", "descriptors search", "descriptors repositories",
	"descriptors offers", "descriptors trust", "descriptors update", "plan xz -k -f rows.csv", "plan flow.yaml", "flow flow.yaml",
	"each echo ::: 1 2", "true", "merge rows.csv rows.csv --force --out both.csv",
}

// lonelyCommands also run with no agent, which makes them start one of their own.
var lonelyCommands = []string{"jobs", "job show JOB", "favours", "circle list", "doctor", "true"}

// history is what a home has gathered by the time that its commands are timed.
type history struct{ jobs, descriptors, rows int }

const furnish = `seq -f '%g,some text' $ROWS > rows.csv
echo 'steps: {copy: {run: [cp, rows.csv, copy.csv]}}' > flow.yaml
for n in $(seq $JOBS); do "$ZING" each -q echo ::: $n; done
mkdir -p "$ZING_HOME/descriptors" && cd "$ZING_HOME/descriptors"
for n in $(seq $DESCRIPTORS); do test -e own$n.yaml || "$ZING" descriptors new own$n; done`

// commands gives the slowest quick commands, with a usual history and with ten times that.
func (s *session) commands() ([]figure, error) {
	return s.withPool(unpinned(2, 1, "echo"), func(p *pool) (figures []figure, err error) {
		for _, h := range []history{{20, 3, 1000}, {200, 30, 10_000}} {
			_, err := p.timed(p.me.command("env", "ZING="+p.zing, "ZING_HOME="+p.me.home, fmt.Sprint("JOBS=", h.jobs),
				fmt.Sprint("DESCRIPTORS=", h.descriptors), fmt.Sprint("ROWS=", h.rows), "sh", "-ec", furnish), p.work)
			if err != nil {
				return figures, err
			}
			state := fmt.Sprintf("%d jobs and %d descriptors of one's own", h.jobs, h.descriptors)
			attended, err := p.timeCommands(quickCommands, state)
			if err != nil {
				return figures, err
			}
			stop(p.me.agent)
			lonely, err := p.timeCommands(lonelyCommands, state+", no agent")
			figures = slices.Concat(figures, attended, lonely)
			if err = cmp.Or(err, p.startAgent(p.me)); err == nil {
				err = p.awaitCircle()
			}
			if err != nil {
				return figures, err
			}
		}
		return figures, nil
	})
}

// timeCommands gives a figure for each command that is too slow, and for the slowest of the others.
func (p *pool) timeCommands(commands []string, state string) (figures []figure, err error) {
	jobs, err := filepath.Glob(filepath.Join(p.me.home, "cache", "jobs", "*", "stdout"))
	if len(jobs) == 0 {
		return nil, cmp.Or(err, fmt.Errorf("%s holds no job", p.me.home))
	}
	job := filepath.Base(filepath.Dir(jobs[0]))
	for _, command := range commands {
		f := figure{work: "`zing " + command + "`", ours: "best of 5", reference: state, value: math.Inf(1), target: quickMilliseconds, unit: " ms", atMost: true}
		for range 5 {
			ran, err := p.ask(p.me, strings.Fields(strings.ReplaceAll(command, "JOB", job))...)
			if err != nil {
				return nil, err
			}
			f.value = min(f.value, 1000*ran.wall)
		}
		figures = append(figures, f)
	}
	slices.SortFunc(figures, func(a, b figure) int { return cmp.Compare(b.value, a.value) })
	if quick := slices.IndexFunc(figures, func(f figure) bool { return f.score() >= 1 }); quick >= 0 {
		figures[quick].work += fmt.Sprintf(", the slowest of %d", len(figures)-quick)
		figures = figures[:quick+1]
	}
	return figures, nil
}
