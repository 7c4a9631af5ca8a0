// Package calls places commands that run whole: here while a slot is free, and otherwise on a donor if that is sooner.
//
// The calls of one program, folder and environment share a session, so that a donor keeps its sandbox and its view between them.
// A call waits for a slot only while donors take part and the calls here keep the processor busy, and never for long.
package calls

import (
	"context"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"zing/agent/circle"
	"zing/agent/home"
	"zing/agent/pool"
	"zing/agent/store"
	"zing/agent/view"
	"zing/gridlet"
	"zing/gridlet/wake"
)

const (
	// maxRemembered bounds the kinds, and the single commands that stay here.
	maxRemembered = 4096
	// mostTries bounds one call's attempts on donors.
	mostTries = 3
)

// Config is what a Balancer needs of the rest of the agent.
type Config struct {
	Home  home.Home
	DB    *store.DB
	Pool  *pool.Pool
	Views *view.Library
	// Slots are this machine's.
	Slots func() int
	Log   *slog.Logger
}

// Balancer places the calls of one agent. It is safe for concurrent use.
type Balancer struct {
	config  Config
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	here  localSlots
	meter costMeter
	kinds map[kind]*history
	// latest holds each program's last typical time, for its first calls in another folder.
	latest   map[string]time.Duration
	pins     pins
	sessions map[sessionKey]*session
}

// New returns a Balancer that knows only which calls must stay here.
func New(config Config) *Balancer {
	b := &Balancer{config: config, kinds: map[kind]*history{}, latest: map[string]time.Duration{}, sessions: map[sessionKey]*session{}}
	b.warn("recall which commands stay here", b.pins.load(config.DB))
	b.ctx, b.stop = context.WithCancel(context.Background())
	return b
}

// Close ends the sessions. No Place may be under way.
func (b *Balancer) Close() {
	b.stop()
	b.running.Wait()
}

// Call is a command and its surroundings.
type Call struct {
	// Program is the file that runs.
	Program string
	Argv    []string
	Dir     string
	Env     []string
	Umask   fs.FileMode
	Streams gridlet.Streams
	// With and Variables are what --with and --env add to its view.
	With, Variables []string
	// Project holds the folders of the build that made it.
	Project []string
	// Circles are those that it may move to, if any.
	Circles []circle.Info
	// Lineage is the process that stands in for it and then its ancestors, if that is known.
	Lineage []Process

	// The rest concerns a call that moves. Waiting is called before it first waits or leaves,
	// Leaving before each attempt, and Committing before it changes files.
	Waiting, Leaving, Committing func()
	// HasRoom, if set, reports whether its output can be written at once.
	HasRoom func(stdout, stderr int64) bool
	// Repeats means that its client runs it here if standard output can't be written and no file has changed.
	Repeats        bool
	Signals        <-chan syscall.Signal
	Stdout, Stderr io.Writer
}

// Placement is what became of a call.
type Placement struct {
	// Stay is set if the call is yet to run here. Why is then set if it can't move.
	Stay *Stay
	Why  string
	// Exit is minus the number of a signal that ended it. Peer is empty if it never ran.
	Exit           int
	Peer, PeerName string
	Elapsed        time.Duration
	// Sent is what the peer has read through the view since its last call, and Received the size of the result.
	Sent, Received int64
	// Learnt are the files that travel from now on.
	Learnt []string
	// View is what donors were shown for it and its like, if it was offered to any.
	View *view.View
}

// CanMove reports whether a command's words and files would mean the same on a donor.
func CanMove(argv []string, streams gridlet.Streams) bool {
	namesOwnFile := func(word string) bool {
		return slices.ContainsFunc([]string{"/dev/fd/", "/dev/std", "/dev/tty", "/proc/"}, func(path string) bool { return strings.Contains(word, path) })
	}
	return view.Supported && !slices.ContainsFunc(argv, namesOwnFile) && !slices.ContainsFunc(streams.Inherited, func(fd int) bool { return fd >= gridlet.MaxInherited })
}

var seed = maphash.MakeSeed()

func sum(words ...[]string) uint64 {
	return maphash.String(seed, strings.Join(slices.Concat(words...), "\x00"))
}

func (c *Call) kind() kind { return kind{c.Program, c.Dir} }

// fits reports whether a result's output may be passed on.
func (c *Call) fits(result gridlet.Result, changes bool) bool {
	stdout, stderr := result.Stdout.Size, result.Stderr.Size
	if c.Repeats && !changes {
		stdout = 0
	}
	return stdout+stderr == 0 || c.HasRoom == nil || c.HasRoom(stdout, stderr)
}

// Place runs a call on a donor, or gives it a slot here. After an error, some of its files may be in place.
func (b *Balancer) Place(ctx context.Context, call Call) (Placement, error) {
	t := &ticket{balancer: b, call: &call, turn: make(chan struct{}, 1)}
	defer t.leave()
	var last *setback
	for range mostTries {
		a, signal := t.await(ctx)
		if signal != 0 {
			return Placement{Exit: -int(signal)}, nil
		} else if a == nil {
			break
		}
		placement, setback, err := a.runMetered(ctx)
		if setback == nil {
			placement.Learnt, placement.View = t.session.news(), t.session.files
			return placement, err
		}
		if last = setback; setback.cause != mishap {
			break
		}
	}
	return t.stay(last), nil
}

// history needs the lock.
func (b *Balancer) history(k kind) *history {
	if b.kinds[k] == nil {
		if len(b.kinds) >= maxRemembered {
			clear(b.kinds)
			clear(b.latest)
		}
		b.kinds[k] = newHistory(b.latest[k.program])
	}
	return b.kinds[k]
}

// pin needs the lock.
func (b *Balancer) pin(key, why string, lasts time.Duration) {
	save := b.pins.add(key, why, lasts)
	b.running.Go(func() { b.warn("remember that a command stays here", save()) })
}

// recall brings back the calls of a kind, and keeps them here for a while. It needs the lock.
func (b *Balancer) recall(k kind, why string) {
	for key, s := range b.sessions {
		if key.kind != k {
			continue
		}
		if !b.pins.holds(k.pinKey()) {
			b.pin(k.pinKey(), why, failurePause)
		}
		for _, a := range s.attempts {
			wake.Nudge(a.lost)
		}
	}
}

// Typical is how long a program's calls take here, or 0 if none has ended.
func (b *Balancer) Typical(program string) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.latest[program]
}

// wake lets the first waiting call of each session look again. It needs the lock.
func (b *Balancer) wake() {
	for _, s := range b.sessions {
		s.wake()
	}
}

// CircleSlots counts this machine's slots, and those of the donors that would run a call's program.
func (b *Balancer) CircleSlots(ctx context.Context, call Call) int {
	slots := b.config.Slots()
	if !view.Supported || b.config.Pool.Alone(ctx, call.Circles) {
		return slots
	}
	files := b.config.Views.Open(view.Config{ViewSpec: gridlet.ViewSpec{Program: call.Program}, Dir: call.Dir, Hide: b.config.Home.Private()})
	defer func() { b.warn("close a view", files.Close()) }()
	peers := b.recruit(newID(), &call, files)
	defer peers.Close()
	const patience = time.Second
	status, _ := peers.Await(ctx, patience) // Those that have answered will do.
	for _, m := range status.Machines {
		if m.InView && !m.Frozen {
			slots += m.Offered
		}
	}
	return slots
}

// warn logs the failure of work that no user waits for. doing completes "could not".
func (b *Balancer) warn(doing string, err error) {
	if err != nil {
		b.config.Log.Warn(fmt.Sprint("could not ", doing), "error", err)
	}
}
