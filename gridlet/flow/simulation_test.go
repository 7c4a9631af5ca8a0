package flow

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"zing/gridlet/schedule"
)

// simulated is a flow whose steps each take one slot for a known time.
type simulated struct {
	graph        *Graph
	seconds      []float64
	arrives, due float64
	course       *Course
	ends         float64
}

type simulatedStep struct {
	schedule.SlotRequest
	flow  *simulated
	index int
	ends  float64
}

// play runs flows on one-slot machines, through the real Course and Divide.
func play(flows []*simulated, machines int, urgency func(flow, step int) schedule.Urgency) {
	slots, names := schedule.Portion{}, []string{}
	for i := range machines {
		slots[fmt.Sprint(i)], names = 1, append(names, fmt.Sprint(i))
	}
	for _, f := range flows {
		f.course = NewCourse(f.graph, make([]float64, len(f.seconds)))
	}
	var steps []*simulatedStep
	for now := 0.0; !math.IsInf(now, 1); {
		next := math.Inf(1)
		steps = slices.DeleteFunc(steps, func(s *simulatedStep) bool {
			if s.ends <= now {
				s.flow.course.Succeeded(s.index)
				s.flow.ends = now
			}
			return s.ends <= now
		})
		for n, f := range flows {
			if f.arrives > now {
				next = min(next, f.arrives)
				continue
			}
			for i, ok := f.course.Next(); ok; i, ok = f.course.Next() {
				claim := schedule.SlotRequest{Job: fmt.Sprint(n), Urgency: urgency(n, i), Want: 1, Width: 1, Machines: names}
				steps = append(steps, &simulatedStep{claim, f, i, math.Inf(1)})
			}
		}
		claims := make([]schedule.SlotRequest, len(steps))
		for i, s := range steps {
			claims[i] = s.SlotRequest
		}
		for i, portion := range schedule.Divide(slots, "", claims) {
			s := steps[i]
			if s.Busy == nil && len(portion) > 0 {
				s.Busy, s.ends = portion, now+s.flow.seconds[s.index]
			}
			next = min(next, s.ends)
		}
		now = next
	}
}

// randomFlow has steps of very unequal lengths, each of which needs a few earlier ones.
func randomFlow(random *rand.Rand, steps int, needs float64) *simulated {
	f := &simulated{graph: &Graph{Steps: make([]Step, steps)}}
	for i := range steps {
		f.seconds = append(f.seconds, 1+10*random.ExpFloat64())
		for j := range i {
			if random.Float64() < 2*needs/float64(steps) {
				f.graph.Steps[i].Needs = append(f.graph.Steps[i].Needs, j)
			}
		}
	}
	return f
}

func (f *simulated) work() (total float64) {
	for _, seconds := range f.seconds {
		total += seconds
	}
	return total
}

func TestLongestPathBeatsFirstCome(t *testing.T) {
	const graphs, steps, machines = 100, 50, 6
	var longest, firstCome float64
	for seed := range graphs {
		f := randomFlow(rand.New(rand.NewPCG(uint64(seed), 1)), steps, 1.2)
		paths := f.graph.Paths(f.seconds)
		bound := max(slices.Max(paths), f.work()/machines)
		play([]*simulated{f}, machines, func(_, step int) schedule.Urgency { return schedule.Urgency{Path: paths[step]} })
		if f.ends < bound-1e-9 {
			t.Fatalf("graph %d took %v, under its bound of %v", seed, f.ends, bound)
		}
		longest += f.ends / bound / graphs
		play([]*simulated{f}, machines, func(int, int) schedule.Urgency { return schedule.Urgency{} })
		firstCome += f.ends / bound / graphs
	}
	t.Logf("makespan over the lower bound: longest path first %.3f, first come %.3f", longest, firstCome)
	if longest > 1.06 || firstCome < 1.1*longest {
		t.Error("the longest path should be within 6% of the bound, and a tenth sooner than first come")
	}
}

func TestEarliestDeadlineMeetsMoreThanFirstCome(t *testing.T) {
	const days, jobs, machines, load = 10, 25, 6, 0.8
	var earliest, firstCome int
	for seed := range days {
		random := rand.New(rand.NewPCG(uint64(seed), 2))
		var flows []*simulated
		clock := 0.0
		for range jobs {
			f := randomFlow(random, 4+random.IntN(30), 0)
			alone := f.work()/machines + slices.Max(f.seconds)
			f.arrives, f.due = clock, clock+alone*(1.2+4*random.Float64())
			flows, clock = append(flows, f), clock+random.ExpFloat64()*f.work()/machines/load
		}
		met := func(urgency func(flow, step int) schedule.Urgency) (n int) {
			play(flows, machines, urgency)
			for _, f := range flows {
				if f.ends <= f.due {
					n++
				}
			}
			return n
		}
		earliest += met(func(flow, _ int) schedule.Urgency {
			return schedule.Urgency{Deadline: time.Unix(int64(flows[flow].due), 0)}
		})
		firstCome += met(func(flow, _ int) schedule.Urgency { return schedule.Urgency{Priority: -flow} })
	}
	t.Logf("deadlines met of %d: earliest first %d, first come %d", days*jobs, earliest, firstCome)
	if days*jobs-earliest > (days*jobs-firstCome)*3/4 {
		t.Error("earliest deadline first should miss at most three quarters as many")
	}
}
