package owner

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"zing/descriptors/expression"
)

var mondayNoon = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)

func quiet(t testing.TB, settings string) conditions {
	return conditions{settingsFrom(t, settings+"\n"), machine{loadKnown: true, freeMemory: 8e9}, presence{idle: time.Hour}, mondayNoon}
}

func TestWhatStopsGuests(t *testing.T) {
	typing := func(s *conditions) { s.presence.idle, s.machine.load = 0, 1e4 }
	for _, c := range []struct {
		settings string
		change   func(*conditions)
		phase    Phase
		reason   string
	}{
		{"", nil, Opened, "idle"},
		{"", typing, Frozen, "input in the last 3 minutes"},
		{"donate: always", typing, Opened, "always"},
		{"donate: never", nil, Closed, "never"},
		{"", func(s *conditions) { s.presence = presence{unknown: true} }, Frozen, "doesn't say"},
		{"", func(s *conditions) { s.presence.inhibited = true }, Frozen, "film"},
		{"", func(s *conditions) { s.machine.load = 1e4 }, Frozen, "busy"},
		{"", func(s *conditions) { s.machine.loadKnown = false }, Frozen, "not known"},
		{"donate: always", func(s *conditions) { s.machine.temperature = 91 }, Frozen, "hot"},
		{"donate: always", func(s *conditions) { s.machine.onBattery = true }, Frozen, "battery"},
		{"on_battery: true", func(s *conditions) { s.machine.onBattery = true }, Opened, "idle"},
		{"hours: [sat]", nil, Frozen, "hours"},
		{"hold: pause", nil, Frozen, "zing resume"},
		{"hold: drain", nil, Draining, "zing resume"},
		{"hold: drain", typing, Frozen, "input"},
		{"hold: 2030-01-07T12:00:01Z", nil, Frozen, "snoozed"},
		{"hold: 2030-01-07T12:00:00Z", nil, Opened, "idle"},
		{"rules: [require: not (workday and hour >= 9 and hour < 17)]", nil, Frozen, "workday"},
		{"rules: [{require: free_memory > 9 * GB, action: evict}]", nil, Closed, "free_memory"},
		{"rules: [{require: day == 'tue', action: notify}]", nil, Opened, "idle"},
		{"rules: [require: 'hour == 0 or int(day) > 0']", nil, Frozen, "int(day)"},
	} {
		s := quiet(t, c.settings)
		if c.change != nil {
			c.change(&s)
		}
		if state, _ := s.machineState(&history{}); state.Phase != c.phase || !strings.Contains(state.Reason, c.reason) {
			t.Errorf("%q gave %v, want %v and %q", c.settings, state, c.phase, c.reason)
		} else if _, remedy, _ := strings.Cut(state.Told, "; "); (remedy == "") != (c.phase == Opened) || strings.Contains(state.toldTo(Guest{Stranger: true}), ";") {
			t.Errorf("with %q, members are told %q", c.settings, state.Told)
		}
	}
}

func TestLoadIsGivenWithItsSetting(t *testing.T) {
	o := &Owner{current: quiet(t, "max_load: 100")}
	o.current.machine.load = 1e4
	o.decide()
	if state := o.State(); !strings.Contains(state.Reason, "use 10000.0 of") || !strings.Contains(state.Reason, "max_load (100%)") || strings.Contains(state.Told, "10000") {
		t.Errorf("the state is %+v", state)
	}
}

func TestGuestsThawSoonOrAreDropped(t *testing.T) {
	s, h := quiet(t, ""), &history{}
	for i, step := range []struct {
		after time.Duration
		load  float64
		want  Phase
	}{
		{0, 1e4, Frozen}, {cooldown - time.Second, 0, Frozen}, {time.Second, 0, Opened},
		{time.Hour, 1e4, Frozen}, {9 * time.Minute, 1e4, Frozen}, {time.Minute, 1e4, Closed},
		{time.Second, 0, Closed}, {cooldown, 0, Opened},
	} {
		s.now, s.machine.load = s.now.Add(step.after), step.load
		if state, _ := s.machineState(h); state.Phase != step.want {
			t.Fatalf("step %d gave %v, want %v", i, state, step.want)
		}
	}
}

func TestARuleAboutAGuestConcernsItAlone(t *testing.T) {
	s := quiet(t, "rules: [{require: peer == 'friend' or job_minutes < 5, action: evict}]")
	machine, _ := s.machineState(&history{})
	for peer, want := range map[string]Phase{"friend": Opened, "other": Closed} {
		guest, h := Guest{Peer: peer, App: "app", Since: s.now.Add(-time.Hour)}, &history{}
		state, broken := s.guestState(guest, machine, h)
		_, again := s.guestState(guest, machine, h)
		if state.Phase != want || (len(broken) == 1) != (want == Closed) || len(again) > 0 {
			t.Errorf("%s: %v, broke %v and then %v", peer, state, broken, again)
		}
	}
}

func TestResidualKeepsPrivateFactsOut(t *testing.T) {
	private, open := expression.Scope{"hour": 12, "day": "mon"}, expression.Scope{"program": ""}
	for rule, want := range map[expression.Expr]expression.Expr{
		"hour > 17 or program == 'a'":         `program == "a"`,
		"hour < 17 || program == 'a'":         "true",
		"hour > 17 and program == 'a'":        "false",
		"!(day == 'mon' && program in ['a'])": `not (program in ["a"])`,
		"not (program == day)":                "true",
	} {
		if got := residual([]Rule{{Require: rule}}, private, open); got != want {
			t.Errorf("%s left %s, want %s", rule, got, want)
		}
	}
}

func TestResidualAgreesWithItsRule(t *testing.T) {
	var condition func(t *rapid.T, depth int) string
	condition = func(t *rapid.T, depth int) string {
		if depth == 0 {
			return rapid.SampledFrom([]string{"secret > 1", "secret < 1", "shown > 1", "shown < 1", "secret > shown"}).Draw(t, "leaf")
		}
		form := rapid.SampledFrom([]string{"(%s) and (%s)", "(%s) or (%s)", "not ((%s) or (%s))"}).Draw(t, "form")
		return fmt.Sprintf(form, condition(t, depth-1), condition(t, rapid.IntRange(0, depth-1).Draw(t, "depth")))
	}
	rapid.Check(t, func(t *rapid.T) {
		rule := expression.Expr(condition(t, 3))
		private := expression.Scope{"secret": rapid.IntRange(0, 2).Draw(t, "secret")}
		open := expression.Scope{"shown": rapid.IntRange(0, 2).Draw(t, "shown")}
		left := residual([]Rule{{Require: rule}}, private, open)
		want, _ := rule.Bool(private.With(open))
		got, err := left.Bool(open)
		if exact := !strings.Contains(string(rule), "secret > shown"); err != nil || want && !got || exact && got != want {
			t.Fatalf("%s is %v, but %s is %v (%v)", rule, want, left, got, err)
		}
	})
}
