package donate

import (
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"zing/agent/favours"
	"zing/agent/home"
	"zing/agent/lease"
	"zing/agent/network/networktest"
	"zing/agent/owner"
	"zing/agent/sandbox"
	"zing/agent/store"
	"zing/descriptors"
	"zing/gridlet"
)

// patience is far more than anything takes, for the sake of loaded machines.
const patience = 90 * time.Second

var must = networktest.Must

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("no " + what)
		}
	}
}

// host is a real donor, with two other members of its circle.
type host struct {
	*Donor
	t      testing.TB
	peers  []*networktest.Machine
	circle string
}

func newHost(t testing.TB, settings string) *host {
	if testing.Short() {
		t.Skip("it runs real guests")
	}
	machines, circle := networktest.Circle(t, 3)
	at := home.At(t.TempDir())
	must(t, at.Create())
	// An earlier agent has crashed, and left a folder that a guest had locked.
	must(t, os.MkdirAll(filepath.Join(at.Scratch(), "old", "locked"), 0o700))
	must(t, os.Chmod(filepath.Join(at.Scratch(), "old"), 0))
	must(t, os.WriteFile(at.Settings(), []byte("donate: always\non_battery: true\nmax_temperature: 999\nallow: [bash]\n"+settings), 0o600))
	db, err := store.Open(at.State())
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	ledger, err := favours.Open(db)
	must(t, err)
	t.Cleanup(func() { must(t, ledger.Close()) })
	policy, err := owner.Open(at.Settings(), owner.Overrides{})
	must(t, err)
	var watching sync.WaitGroup
	watching.Go(func() { policy.Run(t.Context()) })
	t.Cleanup(watching.Wait)
	donor, err := Open(Config{
		Home: at, DB: db, Library: descriptors.NewLibrary(at.Descriptors()), Membership: machines[0].Membership, Node: machines[0].Node,
		Favours: ledger, Owner: policy, Log: slog.New(slog.DiscardHandler),
	})
	must(t, err)
	t.Cleanup(donor.Close)
	donor.Welcome()
	return &host{donor, t, machines[1:], circle}
}

func (h *host) set(key, value string) {
	must(h.t, owner.File(h.Home.Settings()).Set(key, value))
	must(h.t, h.Owner.Reload(key))
}

// release lets the gridlets that run waitForRelease end.
func (h *host) release() {
	folders, err := filepath.Glob(filepath.Join(h.Home.Scratch(), "*", folderName))
	must(h.t, err)
	for _, folder := range folders {
		// The folder of a lease that has just ended may go meanwhile.
		if err := os.WriteFile(filepath.Join(filepath.Dir(folder), "released"), nil, 0o600); !errors.Is(err, fs.ErrNotExist) {
			must(h.t, err)
		}
	}
}

const waitForRelease = `until test -e ../released; do sleep 0.05; done; rm ../released`

// client is a submitter's end of a lease, and remembers what it was told.
type client struct {
	t    testing.TB
	conn *lease.Conn
	job  lease.Channel

	mu        sync.Mutex
	terms     *lease.Terms
	refusal   *lease.Refusal
	started   map[int]bool
	receivers map[int]*lease.FileReceiver
	ended     map[int]lease.Outcome
	// partial has the growth of all tasks, and spared counts the bytes of results that came that way.
	partial *lease.Partial
	spared  int64
	// credit is for the one task that is Streamed.
	credit lease.Credit
}

func (h *host) ask(peer int, request lease.Request) *client {
	stream, err := h.peers[peer].Open(h.t.Context(), h.Membership.Self(), lease.Protocol)
	must(h.t, err)
	request.Circle = h.circle
	return newClient(h.t, lease.NewConn(stream, func() { _ = stream.Reset() }), request)
}

func (h *host) lease(peer int) *client { return h.ask(peer, lease.Request{Program: "bash"}) }

func newClient(t testing.TB, conn *lease.Conn, request lease.Request) *client {
	c := &client{t: t, conn: conn, job: conn.Channel(1), started: map[int]bool{}, receivers: map[int]*lease.FileReceiver{}, ended: map[int]lease.Outcome{}}
	var helpers sync.WaitGroup
	folder := t.TempDir()
	c.partial = lease.NewPartial(filepath.Join(folder, "partial"), math.MaxInt64)
	t.Cleanup(helpers.Wait)
	helpers.Go(func() { conn.KeepAlive(t.Context(), lease.SubmitterBeat) })
	helpers.Go(func() { c.listen(folder) })
	c.job.Send(lease.Message{Request: &request})
	c.await("answer", func() bool { return c.terms != nil || c.refusal != nil })
	c.job.Send(lease.Message{Setup: &lease.Setup{Width: 1}})
	return c
}

func (c *client) listen(folder string) {
	for {
		message, data, err := c.conn.Receive()
		if err != nil {
			return
		}
		c.mu.Lock()
		id := message.Attempt
		if c.receivers[id] == nil {
			c.receivers[id] = lease.NewFileReceiver(filepath.Join(folder, strconv.Itoa(id)), math.MaxInt64)
		}
		switch {
		case message.Terms != nil:
			c.terms = message.Terms
		case message.Refusal != nil:
			c.refusal = message.Refusal
		case message.Growth != nil:
			must(c.t, c.partial.Take(*message.Growth, data))
		case message.Credit > 0:
			c.credit.Raise(message.Credit)
		case message.Started:
			c.started[id] = true
		case message.Outcome != nil:
			c.ended[id] = *message.Outcome
		default:
			if err := c.receivers[id].Take(message, data); err != nil {
				c.t.Error(err)
			}
			if message.File != nil && message.File.Grown > 0 {
				c.spared += message.File.Grown
				must(c.t, c.receivers[id].Resume(c.partial, message.File.Grown))
			}
		}
		c.mu.Unlock()
	}
}

func (c *client) await(what string, holds func() bool) {
	c.t.Helper()
	eventually(c.t, what, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return holds()
	})
}

// next opens another job on the same lease, and doesn't wait for the answer.
func (c *client) next(job int, request lease.Request) {
	c.job = c.conn.Channel(job)
	c.job.Send(lease.Message{Request: &request})
	c.job.Send(lease.Message{Setup: &lease.Setup{Width: 1}})
}

func bash(script string) lease.Task {
	return lease.Task{Command: gridlet.Command{Argv: []string{"bash", "-c", script}}}
}

// send offers a task with, unless input is empty, one file called "in".
func (c *client) send(id int, task lease.Task, input string) {
	c.job.Send(lease.Message{Attempt: id, Task: &task})
	if input != "" {
		_, err := c.job.PostFile(c.t.Context(), id, lease.File{Name: "in"}, func(w io.Writer) error {
			_, err := io.WriteString(w, input)
			return err
		})
		must(c.t, err)
	}
	c.job.Send(lease.Message{Attempt: id, End: true})
}

func (c *client) start(id int, task lease.Task) {
	c.t.Helper()
	c.send(id, task, "")
	c.await("start", func() bool { return c.started[id] })
}

func (c *client) outcome(id int) (outcome lease.Outcome) {
	c.t.Helper()
	c.await("outcome", func() (ended bool) {
		outcome, ended = c.ended[id]
		return ended
	})
	return outcome
}

func (c *client) hasEnded(id int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, ended := c.ended[id]
	return ended
}

// result waits for a task, which must succeed, and returns its files and what it printed.
func (c *client) result(id int) ([]gridlet.File, string) {
	c.t.Helper()
	outcome := c.outcome(id)
	c.mu.Lock()
	defer c.mu.Unlock()
	result, err := c.receivers[id].Close()
	must(c.t, err)
	if outcome.Exit != 0 || outcome.Fault != "" || outcome.Dropped {
		c.t.Fatalf("task %d: %+v: %s", id, outcome, result.Stderr.Inline)
	}
	var printed strings.Builder
	_, err = result.Stdout.WriteTo(&printed)
	must(c.t, err)
	return result.Files, printed.String()
}

func (c *client) awaitSlots(slots int) {
	c.t.Helper()
	c.await(strconv.Itoa(slots)+" slots", func() bool { return c.terms.Slots == slots })
}

func (c *client) awaitRefusal(why string) {
	c.t.Helper()
	c.await("refusal", func() bool { return c.refusal != nil })
	if !strings.Contains(c.refusal.Why, why) {
		c.t.Errorf("refused because %q, want %q", c.refusal.Why, why)
	}
}
