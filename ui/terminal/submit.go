package terminal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"early.zing/call"

	"zing/agent/api"
	"zing/gridlet/plain"
)

// agentWait is how long a job's owner waits for its agent to be started again.
const agentWait = time.Minute

var stopSignals = []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}

// feeder gives an open bag its values. It is called once the job has its id.
type feeder func(ctx context.Context, client *api.Client, id string) error

// owner follows a job that this process submitted, and stands in for the plain command.
type owner struct {
	client     *api.Client
	submission api.Submission
	display    *display
	at         api.Following
	feed       feeder
	// callSocket is where the agent takes calls.
	callSocket     string
	stop           context.CancelCauseFunc
	releaseSignals func()
	// stdin is nil unless the job has asked for standard input.
	stdin *stdinSender
	// inPlain is true while the plain command runs, and plainExit is set once it has.
	inPlain   atomic.Bool
	plainExit *int
}

// errWithdrawn ends the following of a job whose place a call has taken.
var errWithdrawn = errors.New("the job ran as a call")

// interrupted is the signal that ended a job.
type interrupted struct{ signal syscall.Signal }

func (i interrupted) Error() string { return i.signal.String() }

// submit runs a job to its end, and returns its exit code as an error.
func (c jobCommands) submit(ctx context.Context, submission api.Submission, quiet bool, feed feeder) error {
	client, err := c.anyAgent(ctx)
	if err != nil {
		return err
	}
	if submission.Detach {
		return detach(ctx, client, submission)
	}
	o := &owner{client: client, submission: submission, display: newDisplay(quiet), feed: feed, callSocket: c.home.CallSocket()}
	ctx, o.stop = context.WithCancelCause(ctx)
	defer o.stop(nil)
	// A write to a closed pipe then fails, and the job is cancelled before this process ends.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	o.releaseSignals = o.catchSignals(ctx)
	defer func() { o.releaseSignals() }()

	err = o.follow(ctx)
	for o.plainExit != nil && *o.plainExit == api.Resubmitting && ctx.Err() == nil {
		o.submission.Overwrite, o.plainExit, o.at = true, nil, api.Following{}
		err = o.follow(ctx)
	}
	o.display.clear()
	if err == nil && max(o.at.Stdout, o.at.Stderr) > api.KeptOutput {
		_, _ = api.Delivered.Call(ctx, client, o.at.ID) // Otherwise the log stays for as long as the job's record.
	}
	stopped, signalled := errors.AsType[interrupted](context.Cause(ctx))
	var left api.Job
	// The job stops anyway when its owner goes; asking waits until it has cleared up.
	switch afterwards := context.WithoutCancel(ctx); {
	case ctx.Err() == nil || o.at.ID == "":
	case signalled && stopped.signal != syscall.SIGINT && stopped.signal != syscall.SIGPIPE:
		left, _ = api.Interrupt.Call(afterwards, client, o.at.ID)
	default:
		_, _ = api.Cancel.Call(afterwards, client, o.at.ID)
	}
	switch {
	case o.plainExit != nil && *o.plainExit > 0:
		return exitCode(*o.plainExit)
	case left.State == api.Paused:
		say("stopped; `zing job resume %s` goes on from the finished pieces", left.ID)
		return exitCode(128 + int(stopped.signal))
	case stopped.signal == syscall.SIGPIPE:
		return exitCode(128 + int(stopped.signal))
	case signalled:
		say("cancelled")
		return exitCode(128 + int(stopped.signal))
	case err != nil && o.plainExit != nil:
		return nil // The command has done its work; only its record is lost.
	case err != nil:
		return err
	}
	return o.display.conclude()
}

func detach(ctx context.Context, client *api.Client, submission api.Submission) error {
	return api.Submit.Call(ctx, client, submission, func(event api.Event) error {
		_, err := fmt.Println(event.Job.ID)
		return err
	})
}

// catchSignals ends ctx at the first signal. A second one then ends the process.
func (o *owner) catchSignals(ctx context.Context) (release func()) {
	signals := make(chan os.Signal, 1)
	for _, s := range stopSignals {
		if !signal.Ignored(s) { // As under nohup.
			signal.Notify(signals, s)
		}
	}
	go func() {
		defer signal.Stop(signals)
		for {
			select {
			case s := <-signals:
				// The terminal has sent Ctrl-C to the plain command too, and the rest is up to it.
				if s != os.Interrupt || !o.inPlain.Load() || !plain.InForeground() {
					o.stop(interrupted{s.(syscall.Signal)})
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	return func() { signal.Stop(signals) }
}

// follow submits the job and stays with it, also across a restart of the agent.
func (o *owner) follow(ctx context.Context) error {
	receive := func(event api.Event) error { return o.receive(ctx, event) }
	err := api.Submit.Call(ctx, o.client, o.submission, receive)
	if o.stdin != nil && o.plainExit == nil && !o.display.job.State.Ended() && (err == nil || errors.Is(err, api.ErrNoAgent)) {
		return errors.New("the agent has stopped, and standard input is not kept; run the command again")
	}
	for o.at.ID != "" && o.plainExit == nil && !o.display.job.State.Ended() && (err == nil || errors.Is(err, api.ErrNoAgent)) {
		o.display.note("the agent has stopped; waiting for it to start again")
		if err := awaitAgent(ctx, o.client); err != nil {
			return fmt.Errorf("%w, and job %s will go on", err, o.at.ID)
		}
		if _, err := api.Show.Call(ctx, o.client, o.at.ID); err != nil && ctx.Err() == nil && !errors.Is(err, api.ErrNoAgent) {
			return errors.New("the agent stopped, and has no record of the job (`zing doctor` says if its state was damaged); part of it may have run, so look at its files, and then run the command again")
		}
		o.at.Own, o.at.Notes = true, 0
		err = api.Follow.Call(ctx, o.client, o.at, receive)
	}
	return err
}

func awaitAgent(ctx context.Context, client *api.Client) (err error) {
	for began := time.Now(); time.Since(began) < agentWait; {
		time.Sleep(100 * time.Millisecond)
		if err = client.Reach(ctx); !errors.Is(err, api.ErrNoAgent) {
			break
		}
	}
	return err
}

func (o *owner) receive(ctx context.Context, event api.Event) error {
	o.at.Stdout += int64(len(event.Stdout))
	o.at.Stderr += int64(len(event.Stderr))
	if event.Job != nil && o.at.ID == "" {
		o.at.ID = event.Job.ID
		if o.feed != nil {
			// It may be blocked on standard input when the job ends, so it is not waited for.
			go func(id string) {
				if err := o.feed(ctx, o.client, id); err != nil {
					o.stop(err)
				}
			}(o.at.ID)
		}
	}
	if event.ReadInput {
		o.stdin = o.sendStdin(ctx)
	}
	switch {
	case event.Plain != nil:
		return o.runWhole(ctx, *event.Plain)
	case event.Room != nil:
		_, err := api.Room.Call(ctx, o.client, api.RoomAnswer{ID: o.at.ID, Fits: event.Room.Fit(int(os.Stdout.Fd()), int(os.Stderr.Fd()))})
		return err
	}
	err := o.display.show(event)
	if errors.Is(err, syscall.EPIPE) {
		o.stop(interrupted{syscall.SIGPIPE})
	} else if err != nil && o.stdin == nil {
		return fmt.Errorf("%w; `zing job logs %s` has what the job has printed", err, o.at.ID)
	}
	return err
}

// runWhole takes the place of a job that isn't split.
func (o *owner) runWhole(ctx context.Context, whole api.Plain) error {
	var placed *call.Placed
	if whole.Call {
		o.display.clear()
		o.releaseSignals()
		placed = call.Place(o.callSocket, call.Request{Argv: whole.Argv, Quiet: o.display.quiet, Job: o.at.ID, Child: len(whole.Protect) > 0})
		if placed != nil && !placed.Child {
			placed.Become()
		}
		o.releaseSignals = o.catchSignals(ctx)
	}
	exit := o.runPlain(ctx, whole, placed)
	if o.plainExit = &exit; placed != nil {
		if placed.Child {
			placed.Ended(exit)
		}
		return errWithdrawn
	}
	_, err := api.Settle.Call(ctx, o.client, api.Settlement{ID: o.at.ID, Exit: exit})
	return err
}
