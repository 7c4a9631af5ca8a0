package schedule

// donor is what is known of one machine in this job. It outlasts a departure.
type donor struct {
	Donor
	order int
	// queue holds its attempts in the order in which it runs them.
	queue []*attempt

	present, ready, frozen, banned bool
	joinedAt, leftAt, frozenAt     float64

	// pace is work per second of one slot, and link is bytes per second.
	pace, link meter
	// speed is the best guess at pace, and measured says whether it rests on this job.
	speed    float64
	measured bool
	// linkFree is when its latest transfer ended, and lastEnd its latest attempt.
	linkFree, lastEnd float64

	// attendance is its record in this job.
	attendance Attendance

	accepted, failed int
	// proven means that the program has worked there.
	proven bool
	// strikes are its own faults since its last success, and unexplained its failures that may yet be the piece's fault.
	strikes, unexplained int
	interruptions        int
	backoffUntil         float64

	owed bool
	// planned is how many of its slots the projection counts on.
	planned int
	// skipReason says why it was last refused work that it had room for.
	skipReason string
	rank       int
}

// before puts the emptiest donor first, then this machine, then the fastest.
func (d *donor) before(e *donor) bool {
	if mine, theirs := len(d.queue)/max(d.Slots, 1), len(e.queue)/max(e.Slots, 1); mine != theirs {
		return mine < theirs
	}
	switch {
	case d.owed != e.owed:
		return d.owed
	case d.Local != e.Local:
		return d.Local
	case d.speed != e.speed:
		return d.speed > e.speed
	}
	return d.order < e.order
}

func (d *donor) heapIndex() *int { return &d.rank }

// willing donors take work now, or will once they have the shared inputs.
func (d *donor) willing() bool { return d.present && d.Slots > 0 && !d.frozen && !d.banned }

func (d *donor) idle() bool { return len(d.queue) < d.Slots }

// meter is a rate that favours recent and large samples.
type meter struct{ amount, seconds float64 }

func (m *meter) add(amount, seconds, memory float64) {
	m.amount = m.amount*memory + amount
	m.seconds = m.seconds*memory + max(seconds, 1e-6)
}

func (m meter) known() bool   { return m.amount > 0 }
func (m meter) rate() float64 { return m.amount / m.seconds }
