package owner

import (
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"zing/descriptors/expression"
)

// cooldown is how long load, heat or a broken rule must have been gone before guests go on.
const cooldown = 30 * time.Second

// Phase is what guests may do. Each is stricter than the one before.
type Phase int

// The phases.
const (
	// Opened admits guests.
	Opened Phase = iota
	// Draining lets running gridlets finish, and starts no others.
	Draining
	// Frozen stops gridlets where they stand.
	Frozen
	// Closed drops them.
	Closed
)

func (p Phase) String() string { return [...]string{"open", "draining", "frozen", "closed"}[p] }

// State is a phase and why it applies. The reason is for the owner, not for peers.
type State struct {
	Phase  Phase
	Reason string
}

func (s *State) tighten(applies bool, phase Phase, reason string) {
	if applies && phase > s.Phase {
		*s = State{phase, reason}
	}
}

// history carries one subject, the machine or a guest, from one decision to the next.
type history struct {
	phase    Phase
	frozenAt time.Time
	// causes holds when each recent cause was last seen.
	causes map[string]time.Time
}

// active reports whether a cause applies or did so lately, and whether it has just begun.
func (h *history) active(cause string, applies bool, now time.Time) (active, began bool) {
	maps.DeleteFunc(h.causes, func(_ string, seen time.Time) bool { return now.Sub(seen) >= cooldown })
	_, known := h.causes[cause]
	if applies {
		if h.causes == nil {
			h.causes = map[string]time.Time{}
		}
		h.causes[cause] = now
	}
	return applies || known, applies && !known
}

// settle turns a freeze into a close once it has lasted too long, or if nothing was running.
func (h *history) settle(state State, keepFrozen time.Duration, now time.Time) State {
	if state.Phase == Frozen && h.phase < Frozen {
		h.frozenAt = now
	}
	if state.Phase == Frozen && (h.phase == Closed || now.Sub(h.frozenAt) >= keepFrozen) {
		state.Phase = Closed
	}
	h.phase = state.Phase
	return state
}

// conditions is all that a decision depends on.
type conditions struct {
	settings Settings
	machine  machine
	presence presence
	now      time.Time
}

func (s conditions) scope() expression.Scope { return machineScope(s.machine, s.presence, s.now) }

// machineState applies all that concerns every guest alike. It also returns the rules that have just broken.
func (s conditions) machineState(h *history) (State, []Rule) {
	set, state := s.settings, State{Opened, "the machine is idle"}
	if set.Donate == Always {
		state.Reason = "donate is set to always"
	}
	until := set.Hold.until()
	state.tighten(set.Donate == Never, Closed, "donate is set to never")
	state.tighten(set.Hold == Pause, Frozen, "paused until `zing resume`")
	state.tighten(s.now.Before(until), Frozen, "snoozed until "+until.Local().Format("Mon 15:04"))
	state.tighten(set.Hold == Drain, Draining, "taking no new work until `zing resume`")
	state.tighten(!set.Hours.contain(s.now), Frozen, "outside the hours that are set")
	state.tighten(s.machine.onBattery && !set.OnBattery, Frozen, "on battery power")
	hot, _ := h.active("heat", s.machine.temperature > set.MaxTemperature, s.now)
	state.tighten(hot, Frozen, "the processor is hot")
	if set.Donate == Idle {
		busy, _ := h.active("load", s.machine.load > max(0.5, set.MaxLoad/100*float64(runtime.NumCPU())), s.now)
		state.tighten(s.presence.unknown, Frozen, "the desktop doesn't say whether it is in use; `zing config donate always` ignores it")
		state.tighten(s.presence.inhibited, Frozen, "a program, such as a film, keeps the screen awake")
		state.tighten(s.presence.idle < set.IdleAfter.Duration, Frozen, fmt.Sprintf("there was input in the last %v", set.IdleAfter))
		state.tighten(!s.machine.loadKnown, Frozen, "the load is not known yet")
		state.tighten(busy, Frozen, "other programs keep the machine busy")
	}
	broken := s.applyRules(&state, h, false, s.scope())
	return h.settle(state, set.KeepFrozen.Duration, s.now), broken
}

// guestState applies what concerns one guest, on top of the machine's state.
func (s conditions) guestState(guest Guest, state State, h *history) (State, []Rule) {
	refused := s.settings.refusal(guest)
	state.tighten(refused != "", Closed, refused)
	broken := s.applyRules(&state, h, true, s.scope().With(guest.scope(s.now)))
	return h.settle(state, s.settings.KeepFrozen.Duration, s.now), broken
}

func (s conditions) applyRules(state *State, h *history, aboutGuest bool, scope expression.Scope) (broken []Rule) {
	for i, rule := range s.settings.Rules {
		if rule.aboutGuest() != aboutGuest {
			continue
		}
		holds, err := rule.Require.Bool(scope)
		active, began := h.active(fmt.Sprint(i), !holds || err != nil, s.now)
		if began {
			broken = append(broken, rule)
		}
		reason := fmt.Sprintf("the rule `%s` doesn't hold", rule.Require)
		state.tighten(active && rule.Action == Evict, Closed, reason)
		state.tighten(active && rule.stopsGuests(), Frozen, reason)
	}
	return broken
}

// refusal says why the settings turn a guest away at any time, in words fit for its submitter.
func (s Settings) refusal(guest Guest) string {
	listed := func(name string, only, never []string) bool {
		return (len(only) == 0 || slices.Contains(only, name)) && !slices.Contains(never, name)
	}
	_, allowed := s.Allowed(guest.Program)
	switch {
	case s.Donate == Never:
		return "it doesn't donate; its owner can change that with `zing config donate idle`"
	case !listed(guest.Peer, s.Peers, s.DenyPeers):
		return "its owner's settings leave this peer out (`zing config peers` there)"
	case !listed(filepath.Base(guest.Program), s.Apps, s.DenyApps):
		return fmt.Sprintf("its owner's settings leave %q out (`zing config apps` there)", guest.Program)
	case guest.App == "" && !allowed && !s.AllowAny:
		return fmt.Sprintf("its owner has not allowed %q; they can with `zing allow %s`, or `zing allow --any` for all of members' own programs", guest.Program, guest.Program)
	}
	return ""
}
