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

// State is a phase and why it applies.
type State struct {
	Phase Phase
	// Reason is for the owner. Told is for members, as "CAUSE; REMEDY", and holds no rule and no reading.
	Reason, Told string
}

const (
	busyReason = "other programs keep the machine busy"
	toldNever  = "it doesn't donate; its owner can change that with `zing config donate idle`"
	toldRules  = "its owner's rules keep it from helping just now; `zing status` there says which"
)

func (s *State) tighten(applies bool, phase Phase, reason, told string) {
	if applies && phase > s.Phase {
		*s = State{phase, reason, told}
	}
}

// toldTo keeps from strangers whether anybody is at the machine.
func (s State) toldTo(guest Guest) string {
	if guest.Stranger && s.Told != "" {
		return "it is not donating just now"
	}
	return s.Told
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
	set, state := s.settings, State{Phase: Opened, Reason: "the machine is idle"}
	if set.Donate == Always {
		state.Reason = "donate is set to always"
	}
	const resume, always = "resume donating there, in Zing's window or with `zing resume`", "`zing config donate always` there has it help regardless"
	until := set.Hold.until()
	snoozed := "snoozed until " + until.Local().Format("Mon 15:04")
	state.tighten(set.Donate == Never, Closed, "donate is set to never", toldNever)
	state.tighten(set.Hold == Pause, Frozen, "paused until `zing resume`", "it is paused; "+resume)
	state.tighten(s.now.Before(until), Frozen, snoozed, "it is "+snoozed+"; "+resume)
	state.tighten(set.Hold == Drain, Draining, "taking no new work until `zing resume`", "it takes no new work; "+resume)
	state.tighten(!set.Hours.contain(s.now), Frozen, "outside the hours that are set", "it is outside its hours for donating; wait, or change them there (`zing config hours`)")
	state.tighten(s.machine.onBattery && !set.OnBattery, Frozen, "on battery power", "it is on battery; plug it in")
	hot, _ := h.active("heat", s.machine.temperature > set.MaxTemperature, s.now)
	state.tighten(hot, Frozen, "the processor is hot", "it is too hot; it helps again once it has cooled")
	if set.Donate == Idle {
		busy, _ := h.active("load", s.machine.load > set.mostLoad(), s.now)
		state.tighten(s.presence.unknown, Frozen, "the desktop doesn't say whether it is in use; `zing config donate always` ignores it",
			"it can't tell whether it is in use; "+always)
		// A film counts as use, so as not to tell what the owner does.
		const inUse = "it is in use; it helps once it is left alone, and " + always
		state.tighten(s.presence.inhibited, Frozen, "a program, such as a film, keeps the screen awake", inUse)
		state.tighten(s.presence.idle < set.IdleAfter.Duration, Frozen, "there was input in the last "+set.IdleAfter.inWords(), inUse)
		state.tighten(!s.machine.loadKnown, Frozen, "the load is not known yet", "it has only just started; wait a few seconds")
		state.tighten(busy, Frozen, busyReason, "it is busy with its own programs; wait, or raise max_load there (`zing status` there has the figures)")
	}
	broken := s.applyRules(&state, h, false, s.scope())
	return h.settle(state, set.KeepFrozen.Duration, s.now), broken
}

// mostLoad is the cores that the owner's programs may use while the machine counts as idle.
func (s Settings) mostLoad() float64 { return max(0.5, s.MaxLoad/100*float64(runtime.NumCPU())) }

// loadFigures are kept out of the state, which would otherwise change with every reading.
func (s conditions) loadFigures() string {
	text := fmt.Sprintf(": they use %.1f of %d cores, and max_load (%g%%) allows %.1f", s.machine.load, runtime.NumCPU(), s.settings.MaxLoad, s.settings.mostLoad())
	if s.machine.load <= s.settings.mostLoad() {
		text += fmt.Sprintf(", which must hold for %.0f seconds", cooldown.Seconds())
	}
	return text
}

// guestState applies what concerns one guest, on top of the machine's state.
func (s conditions) guestState(guest Guest, state State, h *history) (State, []Rule) {
	refused := s.settings.refusal(guest)
	state.tighten(refused != "", Closed, refused, refused)
	broken := s.applyRules(&state, h, true, s.scope().With(guest.scope(s.now)))
	state.Told = state.toldTo(guest)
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
		state.tighten(active && rule.Action == Evict, Closed, reason, toldRules)
		state.tighten(active && rule.stopsGuests(), Frozen, reason, toldRules)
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
		return toldNever
	case !listed(guest.Peer, s.Peers, s.DenyPeers):
		return "its owner's settings leave this peer out (`zing config peers` there)"
	case guest.Program == "":
	case !listed(filepath.Base(guest.Program), s.Apps, s.DenyApps):
		return fmt.Sprintf("its owner's settings leave %q out (`zing config apps` there)", guest.Program)
	case guest.App == "" && !allowed && !s.AllowAny:
		return fmt.Sprintf("its owner has not allowed %q; they can with `zing allow %s`, or `zing allow --any` for all of members' own programs", guest.Program, guest.Program)
	}
	return ""
}
