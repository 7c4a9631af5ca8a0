package donate

import (
	"fmt"
	"hash/crc32"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"zing/agent/lease"
	"zing/gridlet"
)

// hog holds 40 MiB at little cost in processor time, of which a guest on a loaded machine gets hardly any.
const hog = "dd if=/dev/zero bs=40M | sleep 600"

func (h *host) awaitEmptyScratch() {
	eventually(h.t, "empty scratch folder", func() bool {
		left, err := os.ReadDir(h.Home.Scratch())
		return err == nil && len(left) == 0
	})
}

func TestGuestsFreezeAndThaw(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	c := h.lease(0)
	c.start(1, bash("touch ../running; "+waitForRelease))
	eventually(t, "running command", func() bool {
		found, err := filepath.Glob(filepath.Join(h.Home.Scratch(), "*", "running"))
		return err == nil && len(found) > 0
	})
	h.set("hold", "pause")
	c.await("word of the freeze", func() bool { return c.terms.Frozen && strings.HasPrefix(c.terms.Hold, "it is paused") })
	h.lease(1).awaitRefusal("it is paused; ")
	s := h.guestSessions()[0]
	frozenAt := s.clock.now()
	h.release()
	if time.Sleep(500 * time.Millisecond); c.hasEnded(1) || !s.clock.now().Equal(frozenAt) {
		t.Error("the gridlet, or its time limit, went on while frozen")
	}
	h.set("hold", "none")
	c.await("word of the thaw", func() bool { return !c.terms.Frozen })
	c.result(1)
}

func TestFrozenGuestsAreDroppedInTheEnd(t *testing.T) {
	t.Parallel()
	h := newHost(t, "keep_frozen: 100ms")
	c := h.lease(0)
	c.start(1, bash("touch file; sleep 600"))
	h.set("hold", "pause")
	c.awaitRefusal("it is paused; ")
	h.awaitEmptyScratch()
}

func TestDrainingFinishesOnlyWhatRuns(t *testing.T) {
	t.Parallel()
	h := newHost(t, "slots: 1")
	c := h.lease(0)
	c.start(1, bash(waitForRelease))
	c.send(2, bash("true"), "")
	h.set("hold", "drain")
	if queued := c.outcome(2); !queued.Dropped {
		t.Errorf("the queued gridlet gave %+v", queued)
	}
	h.release()
	c.result(1)
	c.awaitRefusal("takes no new work")
}

func TestARuleEvictsOnlyTheGuestThatBreaksIt(t *testing.T) {
	t.Parallel()
	h := newHost(t, "slots: 2")
	friend, other := h.lease(0), h.lease(1)
	friend.start(1, bash(waitForRelease))
	other.start(1, bash("sleep 600"))
	h.set("rules", fmt.Sprintf("[{require: peer == '%s', action: evict}]", h.peers[0].ID))
	other.awaitRefusal("rules")
	h.release()
	friend.result(1)
}

func TestSlotsFollowRankAndTheNewestGoesFirst(t *testing.T) {
	t.Parallel()
	h := newHost(t, "slots: 3")
	h.Favours.Received(h.peers[0].ID.String(), 10_000)
	h.Favours.Received(h.peers[1].ID.String(), 20_000)
	lesser := h.lease(0)
	for id := 1; id <= 3; id++ {
		lesser.start(id, bash("sleep 600"))
	}
	greater := h.lease(1)
	greater.send(1, bash("sleep 600"), "")
	greater.start(2, bash("sleep 600"))
	if !lesser.outcome(3).Dropped || !lesser.outcome(2).Dropped || lesser.hasEnded(1) || h.Status().Guests != 3 {
		t.Errorf("want the oldest gridlet kept and 3 in all; there are %d", h.Status().Guests)
	}
	greater.conn.Close()
	lesser.awaitSlots(3)
}

func TestEqualsDoNotThrowAwayEachOthersWork(t *testing.T) {
	t.Parallel()
	h := newHost(t, "slots: 2")
	first := h.lease(0)
	first.start(1, bash(waitForRelease))
	first.start(2, bash(waitForRelease))
	second := h.lease(1)
	second.send(1, bash("true"), "")
	if time.Sleep(handOverWait + 2*reshareEvery); second.hasEnded(1) {
		t.Error("more gridlets ran than there are slots")
	}
	h.release()
	first.result(1)
	first.result(2)
	second.result(1)
}

func TestUnusedSlotsAreLent(t *testing.T) {
	t.Parallel()
	h := newHost(t, "slots: 1")
	h.Favours.Received(h.peers[0].ID.String(), 10_000)
	idle, stranger := h.lease(0), h.lease(1)
	stranger.awaitSlots(1)
	stranger.start(1, bash("sleep 600"))
	idle.send(1, bash("true"), "")
	if idle.result(1); !stranger.outcome(1).Dropped {
		t.Error("the loan was not called in")
	}
}

func TestASecondJobGetsTheSandboxOfTheFirst(t *testing.T) {
	t.Parallel()
	h := newHost(t, "slots: 1")
	c := h.lease(0)
	folderOf := func(id int, script string) string {
		c.send(id, bash(script+"; pwd"), "")
		_, printed := c.result(id)
		c.job.Send(lease.Message{Close: true})
		eventually(t, "end of the job", func() bool { return !h.hasGuests() })
		c.next(id+1, lease.Request{Circle: h.circle, Program: "bash"})
		return printed
	}
	first, second, third := folderOf(1, "true"), folderOf(2, "touch ../left"), folderOf(3, "! test -e ../left || exit 1")
	if second != first || third == first {
		t.Errorf("jobs ran in %q, %q and %q; want a new sandbox only after one that left a file", first, second, third)
	}
}

func TestARefusedJobRunsNothingThatWasSentAhead(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	c := h.lease(0)
	c.next(2, lease.Request{Circle: h.circle, Program: "sh"})
	c.send(1, lease.Task{Command: gridlet.Command{Argv: []string{"sh"}}}, "input")
	c.awaitRefusal("zing allow sh")
	c.job = c.conn.Channel(1)
	c.send(2, bash("true"), "")
	if c.result(2); c.hasEnded(1) {
		t.Error("the refused job's task was taken")
	}
}

func TestJobsOfOneLeaseShareItsSlots(t *testing.T) {
	t.Parallel()
	h := newHost(t, "slots: 2")
	other, greedy := h.lease(0), h.lease(1)
	other.awaitSlots(1)
	greedy.start(1, bash("sleep 600"))
	greedy.next(2, lease.Request{Circle: h.circle, Program: "bash"})
	greedy.send(2, bash("sleep 600"), "")
	other.send(1, bash("true"), "")
	if other.result(1); greedy.hasEnded(1) {
		t.Error("a gridlet within its lease's slots was dropped")
	}
}

func TestOutputComesBackWhileItGrows(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	c := h.lease(0)
	task := bash("echo said >&2; mkfifo pipe.out dir; ln -s in link.out; echo one | tee kept.out >edited.out; " + waitForRelease +
		"; echo two >>kept.out; echo ONE >edited.out; rm pipe.out link.out dir")
	task.Growing = []string{"*.out", "in", "dir/*"}
	c.send(1, task, "input")
	c.await("growth", func() bool { return len(c.partial.Result().Files) == 2 && c.partial.Result().Stderr.Size == 5 })
	h.release()
	files, _ := c.result(1)
	sum := func(text string) uint32 { return crc32.Checksum([]byte(text), gridlet.SumTable()) }
	if len(files) != 2 || files[0].Sum != sum("ONE\n") || files[1].Sum != sum("one\ntwo\n") || c.spared < 4 {
		t.Errorf("%d bytes were not sent twice, of %+v", c.spared, files)
	}
}

func TestCapsOnOneGridlet(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ setting, script, input, fault string }{
		"memory":    {"memory: 20 MB", hog, "", "memory"},
		"processes": {"processes: 4", "for i in {1..9}; do sleep 600 & done; wait", "", "processes"},
		"time":      {"max_time: 1s", "sleep 600", "", "time of 1s"},
		"printed":   {"max_output: 10 kB", "yes", "", "size of results"},
		"file":      {"max_output: 10 kB", "yes >file", "", "file size"},
		"files":     {"max_output: 10 kB", "truncate -s 9K a b", "", "size of results"},
		"input":     {"scratch: 1 MB", "true", strings.Repeat("x", 1_000_001), "limit"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			guest := newHost(t, c.setting).lease(0)
			guest.send(1, bash(c.script), c.input)
			guest.await("fault", func() bool { return guest.ended[1].Fault != "" || guest.refusal != nil })
			guest.await("fault that names "+c.fault, func() bool {
				// An audit may come upon too large an input before its last byte does.
				return strings.Contains(guest.ended[1].Fault, c.fault) || c.input != "" && guest.refusal != nil
			})
		})
	}
}

func TestGuestsShareTheMemory(t *testing.T) {
	t.Parallel()
	c := newHost(t, "slots: 2\nmemory: 60 MB").lease(0)
	c.start(1, bash(hog))
	c.start(2, bash(hog))
	if c.awaitSlots(1); !c.outcome(2).Dropped || c.hasEnded(1) {
		t.Error("want the newest gridlet dropped, and no other")
	}
}

func TestGuestsShareTheScratchSpace(t *testing.T) {
	t.Parallel()
	h := newHost(t, "slots: 2\nscratch: 3 MB")
	modest, greedy := h.lease(0), h.lease(1)
	modest.start(1, bash("head -c 1M /dev/zero >file; "+waitForRelease))
	greedy.start(1, bash("head -c 2600K /dev/zero >file; sleep 600"))
	greedy.awaitRefusal("scratch space")
	eventually(t, "end of the greedy lease", func() bool { return len(h.guestSessions()) == 1 })
	h.release()
	modest.result(1)
}

func TestBandwidthIsCappedBothWays(t *testing.T) {
	t.Parallel()
	c := newHost(t, "bandwidth: 200 kB").lease(0)
	input, began := strings.Repeat("x", 200_000), time.Now()
	c.send(1, bash("cat in"), input)
	if _, printed := c.result(1); printed != input || time.Since(began) < 1700*time.Millisecond {
		t.Errorf("%d bytes came back in %v", len(printed), time.Since(began))
	}
}

func TestOnlyWhatWasAllowedRuns(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	h.ask(0, lease.Request{Program: "sh"}).awaitRefusal("zing allow sh")
	h.ask(0, lease.Request{Program: "/bin/bash"}).awaitRefusal("not allowed")
	h.ask(0, lease.Request{App: "bash", Program: "bash"}).awaitRefusal("no descriptor")
	h.ask(0, lease.Request{App: "xz", Program: "/usr/bin/xz"}).awaitRefusal("no descriptor")
	for _, c := range []struct {
		request lease.Request
		command gridlet.Command
		fault   string
	}{
		{lease.Request{Program: "bash"}, gridlet.Command{Argv: []string{"sh"}}, "for bash only"},
		{lease.Request{Program: "bash"}, gridlet.Command{Argv: []string{"bash"}, Env: []string{"LD_PRELOAD=./in"}}, "may not set"},
		{lease.Request{Program: "bash"}, gridlet.Command{Argv: []string{"bash"}, Stdout: "../out"}, "not inside"},
		{lease.Request{App: "xz", Program: "xz"}, gridlet.Command{Argv: []string{"xz", "--nonesuch"}}, "doesn't permit"},
	} {
		guest := h.ask(0, c.request)
		guest.awaitSlots(h.Owner.Settings().Slots)
		guest.send(1, lease.Task{Command: c.command}, "")
		if fault := guest.outcome(1).Fault; !strings.Contains(fault, c.fault) {
			t.Errorf("%+v gave %q, want %q", c.command, fault, c.fault)
		}
		guest.conn.Close()
	}
}

func TestLinksInAResultAreNotFollowed(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	c := h.lease(0)
	c.send(1, bash(fmt.Sprintf("ln -s %q file; ln -s %q folder; mkfifo pipe; touch real", h.Home.Settings(), h.Home.Data)), "")
	// A link comes back as its own text.
	if files, _ := c.result(1); len(files) != 4 || files[0].Size != int64(len(h.Home.Settings())) || files[0].Mode.IsRegular() || files[1].Mode.IsDir() {
		t.Errorf("came back: %v", files)
	}
	c.send(2, bash(fmt.Sprintf("cd ..; mv gridlet old; ln -s %q gridlet", h.Home.Data)), "")
	if files, _ := c.result(2); len(files) > 0 {
		t.Errorf("came back: %v", files)
	}
	c.conn.Close()
	h.awaitEmptyScratch()
	_, err := os.Stat(h.Home.Settings())
	must(t, err)
}

func TestSharedInputsAreRegularFilesAndStayUnchanged(t *testing.T) {
	t.Parallel()
	h, original := newHost(t, "slots: 1"), filepath.Join(t.TempDir(), "original")
	must(t, os.WriteFile(original, []byte("word\n"), 0o644))
	near, far := net.Pipe()
	abort := func() { near.Close(); far.Close() }
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	serving.Go(func() {
		shared := func() []gridlet.Shared { return []gridlet.Shared{{Name: "docs/a", Path: original}} }
		h.ServeOwn(lease.NewConn(far, abort), func(int) *Own { return &Own{Library: h.Library, Shared: shared} })
	})
	c := newClient(t, lease.NewConn(near, abort), lease.Request{Program: "bash"})
	for id := 1; id <= 2; id++ {
		c.send(id, bash("grep -r word docs; echo word >>docs/a"), "")
		if _, printed := c.result(id); printed != "docs/a:word\n" {
			t.Errorf("task %d printed %q", id, printed)
		}
	}
	if text, _ := os.ReadFile(original); string(text) != "word\n" {
		t.Errorf("the original now holds %q", text)
	}
}

// BenchmarkFreeze times a pause, from the agent's decision until the submitter knows and the guests have stopped.
func BenchmarkFreeze(b *testing.B) {
	h := newHost(b, "slots: 4")
	c := h.lease(0)
	for id := 1; id <= 4; id++ {
		c.start(id, bash("while :; do :; done"))
	}
	for b.Loop() {
		h.set("hold", "pause")
		c.await("freeze", func() bool { return c.terms.Frozen })
		h.Status() // It waits for the lock under which guests are stopped.
		b.StopTimer()
		h.set("hold", "none")
		c.await("thaw", func() bool { return !c.terms.Frozen })
		b.StartTimer()
	}
}
