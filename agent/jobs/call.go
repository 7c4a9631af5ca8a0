package jobs

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"early.zing/call"

	"zing/agent/api"
	"zing/agent/calls"
	"zing/agent/dispatch"
	"zing/agent/sandbox"
	"zing/agent/shims"
	"zing/agent/view"
	"zing/gridlet"
	"zing/gridlet/outputs"
)

// signalBase is what shells add to a signal's number to make an exit code.
const signalBase = 128

// shellCode is that of a call's end, where minus a signal's number is death by that.
func shellCode(exit int) int {
	if exit < 0 {
		return signalBase - exit
	}
	return exit
}

// standIn is the process that takes a call's place: a client of the socket, or a compiler that is held.
type standIn interface {
	// attach gives a call that may move its streams and signals, and calls gone if the process ends, until detach.
	attach(c *calls.Call, gone func()) (detach func())
	// accepts reports whether it can start a program.
	accepts(program string) bool
	// follow has the build that it is about to start traced.
	follow() error
	print(line string)
	// exit ends it as a call that has moved. Minus a signal's number is death by that.
	exit(code int)
	// run returns once the command has run here.
	run(call.Command) (exit int)
}

// conversation is the agent's end of one call.
type conversation struct {
	manager    *Manager
	callers    *callers
	standIn    standIn
	client     *calls.Client
	request    call.Request
	submission api.Submission
	call       calls.Call
	member     *member
	// why is the reason for which it runs whole.
	why string
}

// serve reports whether the command was taken as a call.
func (c *conversation) serve() bool {
	m := c.manager
	defer context.AfterFunc(m.ctx, c.client.Close)()
	ctx, cancel := context.WithCancel(m.ctx)
	defer cancel()
	if !filepath.IsAbs(c.request.Dir) || !c.admit(ctx) {
		return false
	}
	on, exit := c.run(ctx, cancel)
	c.callers.leave(c.member, on, exit)
	return true
}

func (c *conversation) admit(ctx context.Context) bool {
	m, r, s := c.manager, &c.request, &c.submission
	*s = api.Submission{Argv: r.Argv, Dir: r.Dir, Env: r.Env, Umask: fs.FileMode(r.Umask), Terminal: r.Files.Terminal[1], Piped: r.Files.Input}
	s.SetFiles(r.Files)
	var err error
	if c.call, err = m.dispatcher.Call(s); err != nil || !c.standIn.accepts(c.call.Program) {
		return false
	}
	if c.call.Lineage = c.client.Lineage; r.Stay || c.client.IsLimited() {
		c.call.Circles = nil
	}
	var planned *job
	if r.Job != "" {
		planned, _ = m.find(r.Job) // Then it is a call like any other.
	}
	if planned != nil {
		c.why = planned.Snapshot().Whole
		planned.locked(func() {
			if given := planned.submission; given != nil {
				s.With, s.Variables = given.With, given.Variables
			}
		})
	} else {
		c.why = m.dispatcher.Glance(ctx, s, c.call.Program, func() bool { return c.callers.isParallel(c.client) })
	}
	if c.why == "" {
		return false
	}
	// A job needs the exit code of its first call. Where the kernel doesn't tell it, the client stays to do so.
	if c.member = c.callers.enter(c.client, s, c.why, planned == nil && !calls.ExitsKnown()); c.member == nil {
		return false
	}
	c.call.With, c.call.Variables, c.call.Project = c.member.with, c.member.variables, c.member.project
	if planned != nil {
		r.Child = r.Child || !calls.ExitsKnown()
		planned.plain.answer(api.Resubmitting)
		select {
		case <-planned.over:
		case <-ctx.Done():
		}
	}
	return true
}

// run returns where the call ran, and its exit code if that is known.
func (c *conversation) run(ctx context.Context, cancel func()) (on api.JobPeer, exit int) {
	d := c.manager.dispatcher
	if name := filepath.Base(c.call.Argv[0]); shims.IsCaller(name) || shims.IsCache(name, c.call.Program) {
		c.call.Argv = shims.WithJobs(c.call.Argv, sync.OnceValue(func() int { return d.CircleSlots(ctx, c.call) }))
		_, exit = c.runHere(nil)
		return on, exit
	}
	detach := c.standIn.attach(&c.call, cancel)
	placement, err := d.Calls.Place(ctx, c.call)
	detach()
	c.member.caller.travel.add(placement.View)
	if note := view.LearntNote(placement.Learnt); note != "" {
		c.say(note)
	}
	if placement.Stay != nil {
		if placement.Why != "" {
			c.why += "; it stays here, as " + placement.Why
		}
		on, exit = c.runHere(placement.Stay)
		on.Why = placement.Why
		return on, exit
	}
	if placement.Peer != "" {
		c.say("ran whole on " + placement.PeerName + ": " + c.why)
	}
	if err != nil {
		c.standIn.print(fmt.Sprintf("zing: %q\n", dispatch.Explain(err)))
		placement.Exit = cmp.Or(placement.Exit, 1)
	}
	c.standIn.exit(placement.Exit)
	return api.JobPeer{
		ID: placement.Peer, Name: placement.PeerName, Seconds: placement.Elapsed.Seconds(), BytesSent: placement.Sent, BytesReceived: placement.Received,
	}, shellCode(placement.Exit)
}

// runHere has the stand-in run the command, and waits for its end. A caller has no stay.
func (c *conversation) runHere(stay *calls.Stay) (on api.JobPeer, exit int) {
	d, began := c.manager.dispatcher, time.Now()
	command := call.Command{Path: dispatch.AsTyped(c.call.Argv[0], c.call.Program), Argv: c.call.Argv, Child: c.request.Child}
	if stay == nil || shims.Wanted(command.Argv, c.call.Program) {
		command.Search = c.prepareCaller()
	} else {
		c.say("running whole: " + c.why)
	}
	if stay != nil && stay.Watch != nil && !command.Child {
		// Zing may have been removed since the agent started.
		if self, _ := os.Executable(); outputs.Stat(self).Exists() {
			c.callers.setWatch(c.member, stay.Watch)
			command.Path, command.Argv = self, sandbox.Watched(d.Home.CallSocket(), command.Path, command.Argv)
		}
	}
	if exit = c.standIn.run(command); stay != nil {
		stay.End(exit)
	}
	self := d.Membership.Self()
	return api.JobPeer{ID: self.String(), Name: d.Membership.Name(self), Local: true, Seconds: time.Since(began).Seconds()}, exit
}

// prepareCaller arranges for its calls to reach Zing, and returns its PATH.
func (c *conversation) prepareCaller() string {
	name, set := filepath.Base(c.call.Argv[0]), shims.All
	note := "running whole: " + name + " stays here, and its calls of compilers and described apps go through Zing"
	if shims.IsBuild(name) || shims.IsCache(name, c.call.Program) {
		var more string
		set, more = c.followBuild(name)
		note += more
	}
	search, err := c.manager.dispatcher.Shims.For(dispatch.SearchPath(c.call.Env), set)
	if err != nil {
		note = "running whole: its calls stay here, as their shims can't be made: " + err.Error()
	}
	c.say(note)
	return search
}

// followBuild returns the shims that a build still needs, and what its user should know.
func (c *conversation) followBuild(name string) (set shims.Set, note string) {
	if circles, _ := c.manager.dispatcher.Circles(""); len(circles) == 0 { // Only a name can be wrong.
		return shims.Apps, ""
	}
	outside := slices.DeleteFunc(slices.Clone(c.call.Project), func(folder string) bool { return view.Within(folder, c.call.Dir) })
	if len(outside) > 0 {
		note = "; peers may read the files in " + strings.Join(outside, " and ") + " that these are seen to open"
	}
	if err := c.standIn.follow(); err != nil {
		note += fmt.Sprintf("; those by a full path stay, as it can't be traced (%v), so give CMake -DCMAKE_C_COMPILER_LAUNCHER='zing;-q' and the same for CXX", err)
		if shims.NeedsCompilerShims(name) {
			set = shims.All
		}
	}
	return set, note
}

func (c *conversation) say(text string) {
	if !c.request.Quiet && c.callers.maySay(c.member, text) {
		c.standIn.print("zing: " + gridlet.Printable(text) + "\n")
	}
}
