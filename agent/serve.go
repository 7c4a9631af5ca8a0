package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"time"

	"zing/agent/api"
	"zing/agent/home"
	"zing/agent/store"
	"zing/agent/view"
	"zing/gridlet/wake"
)

// Serve runs an agent until ctx ends.
func Serve(ctx context.Context, at home.Home, options api.AgentOptions) (err error) {
	wake.Lazily()
	level := slog.LevelInfo
	if options.Verbose {
		level = slog.LevelDebug
	}
	a := &agent{home: at, log: newLog(level)}
	defer func() { err = errors.Join(err, a.close()) }()
	err = a.open(context.WithoutCancel(ctx), options)
	// A command that found no agent holds the home until it ends, which is mostly at once.
	const commandWait, retryEvery = 3 * time.Second, 50 * time.Millisecond
	for began := time.Now(); errors.Is(err, store.ErrLocked) && time.Since(began) < commandWait; {
		if api.NewClient(at.Socket()).Reach(ctx) == nil || !wake.Sleep(ctx, retryEvery) {
			break
		}
		err = a.open(context.WithoutCancel(ctx), options)
	}
	if errors.Is(err, store.ErrLocked) {
		return fmt.Errorf("an agent or a zing command is already running on %s; let it end, or set ZING_HOME to another folder", at.Data)
	}
	if err == nil && options.Metrics != "" {
		err = a.serveMetrics(options.Metrics)
	}
	if err == nil && view.Supported {
		err = a.listenForCalls()
	}
	if err == nil {
		err = a.listen(at.Socket())
	}
	if err != nil {
		return err
	}
	a.log.Info("the agent is running", "name", a.membership.Name(a.membership.Self()), "id", a.membership.Self(), "home", at.Data)
	<-ctx.Done()
	return nil
}

// Embed starts an agent for one command. It has the home's identity and circles, and donates nothing.
// If another command's agent has the home, this one works alone, in a folder that stop removes.
func Embed(ctx context.Context, at home.Home) (client *api.Client, stop func(), err error) {
	a := &agent{home: at, log: newLog(slog.LevelWarn), embedded: true}
	stop = func() {
		if err := a.close(); err != nil {
			a.log.Warn("the embedded agent did not stop cleanly", "error", err)
		}
	}
	if err = a.open(ctx, api.AgentOptions{}); errors.Is(err, store.ErrLocked) {
		if a.home, err = at.Spare(); err != nil {
			return nil, stop, err
		}
		a.spare = true
		a.onClose(func() error { return os.RemoveAll(a.home.Cache) })
		err = a.open(ctx, api.AgentOptions{})
	}
	socket := a.home.Socket() + ".embedded"
	if err == nil {
		err = a.listen(socket)
	}
	return api.NewClient(socket), stop, err
}

func newLog(level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}

func (a *agent) listenForCalls() error {
	listener, err := api.Listen(a.home.CallSocket())
	if err != nil {
		return fmt.Errorf("can't open the agent's socket: %w", err)
	}
	go a.jobs.Calls.Serve(listener)
	a.onClose(func() error { return errors.Join(listener.Close(), os.Remove(a.home.CallSocket())) })
	return nil
}

// listen serves the local API until the agent closes.
func (a *agent) listen(socket string) error {
	listener, err := api.Listen(socket)
	if err != nil {
		return fmt.Errorf("can't open the agent's socket: %w", err)
	}
	server := &http.Server{Handler: a.routes(), ReadHeaderTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // It returns only when it is closed.
	a.onClose(func() error {
		// Jobs stop first, or they would take their owners' lost connections for a cancellation.
		a.jobs.Close()
		return errors.Join(server.Close(), os.Remove(socket))
	})
	return nil
}
