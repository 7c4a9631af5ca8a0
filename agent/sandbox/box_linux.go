package sandbox

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"zing/agent/wire"
)

const (
	// killInterval is how often a command that must end is killed again, in case it had not yet started.
	killInterval = 20 * time.Millisecond
	// killTimeout is how long the launcher has to confirm that, before the whole box is given up.
	killTimeout = 20 * time.Second
)

// namespacesDenied saves later boxes an attempt that is known to fail.
var namespacesDenied atomic.Bool

// Box is a sandbox that runs one command at a time. Freeze, Thaw and Close may be called at any time.
type Box struct {
	setup    setup
	env      []string
	tree     tree
	control  *net.UnixConn
	lifeline *os.File
	replies  chan reply // Closed when the launcher is gone.
	closing  chan struct{}
	close    func() error

	memory atomic.Int64
	// signalled is set if the running command has been sent a signal.
	signalled atomic.Bool
	running   sync.Mutex
	watch     *time.Timer // It runs across commands, so that a series of short ones is measured too.

	mu     sync.Mutex
	thawed chan struct{} // Not nil while frozen.
	ended  bool          // The launcher's process id may be another's by now.
}

// Start builds a box. ctx bounds only the building.
func Start(ctx context.Context, config Config) (*Box, error) {
	if config.Root != nil {
		return startOnRoot(ctx, config)
	}
	if config.Guest && !config.Sockets {
		// A spare may have been killed while it waited, so its failure proves nothing.
		if box := takeSpare(); box != nil && box.build(ctx, config) == nil {
			return box, nil
		}
	}
	if namespacesDenied.Load() {
		return start(ctx, config, ModeLandlock)
	}
	box, err := start(ctx, config, ModeNamespaces)
	if err == nil || ctx.Err() != nil {
		return box, err
	}
	box, fallbackErr := start(ctx, config, ModeLandlock)
	if fallbackErr != nil {
		return nil, fmt.Errorf("no sandbox works here: with user namespaces: %w; without: %w", err, fallbackErr)
	}
	if !config.Sockets {
		namespacesDenied.Store(true)
	}
	return box, nil
}

func start(ctx context.Context, config Config, mode string) (*Box, error) {
	box, err := launchBox(kind{Mode: mode, Sockets: config.Sockets}, config.Guest)
	if err == nil {
		err = box.build(ctx, config)
	}
	if err != nil {
		return nil, err
	}
	return box, nil
}

// launchBox starts a launcher, which waits to be told what its box is to hold.
func launchBox(boxKind kind, guest bool) (*Box, error) {
	box := &Box{
		setup:   setup{Kind: boxKind},
		replies: make(chan reply, 1), closing: make(chan struct{}), watch: time.NewTimer(watchInterval),
	}
	box.close = sync.OnceValue(box.shutDown)
	return box, box.launch(boxKind, guest)
}

// build closes the box if it fails.
func (b *Box) build(ctx context.Context, config Config) error {
	b.watch.Reset(watchInterval)
	if err := b.configure(ctx, config); err != nil {
		return errors.Join(err, b.Close())
	}
	return nil
}

func (b *Box) launch(boxKind kind, guest bool) error {
	control, theirs, err := socketPair()
	if err != nil {
		return err
	}
	defer theirs.Close()
	watched, lifeline, err := os.Pipe()
	if err != nil {
		return errors.Join(err, control.Close())
	}
	defer watched.Close()
	if guest {
		b.tree, err = zygote.launch(boxKind, theirs, watched)
	} else {
		b.tree.launcher, err = startInOwnSession(launcherName, launcherAttributes(boxKind), theirs.Fd(), watched.Fd())
		b.tree.session = b.tree.launcher
	}
	if err != nil {
		return errors.Join(err, control.Close(), lifeline.Close())
	}
	b.control, b.lifeline = control, lifeline
	go b.readReplies()
	return nil
}

func (b *Box) readReplies() {
	defer close(b.replies)
	reader := bufio.NewReader(b.control)
	for {
		answer, err := wire.Read[reply](reader, maxMessage)
		if err != nil {
			return
		}
		b.replies <- answer
	}
}

// configure works out the layout while the launcher is still starting.
func (b *Box) configure(ctx context.Context, config Config) error {
	files, err := newLayout(config)
	if err != nil {
		return err
	}
	b.setup = setup{Kind: b.setup.Kind, Root: os.Geteuid() == 0, Layout: files, Guest: config.Guest, Watch: config.Watch, Limits: config.Limits}
	if files.Work != "" {
		if b.setup.Temp, err = os.MkdirTemp(files.Work, ".tmp"); err != nil {
			return err
		}
		b.env = boxEnv(config.Programs, b.setup.Temp)
	}
	if root := config.Root; root != nil {
		b.setup.Host, b.setup.Groups = root.Host, root.Groups
		err = b.serveRoot(ctx, root)
	} else {
		err = sendWithFiles(b.control, b.setup)
	}
	if err != nil {
		return err
	}
	select {
	case answer, alive := <-b.replies:
		if !alive {
			return ErrClosed
		}
		return answer.failure()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r reply) failure() error {
	if r.Failure == "" {
		return nil
	}
	return errors.New(r.Failure)
}

// Run runs a command, and returns once it and all that it started have ended.
// In a frozen box it first waits for Thaw. If ctx ends, it kills them all and returns ctx's error.
func (b *Box) Run(ctx context.Context, command Command) (Exit, error) {
	b.running.Lock()
	defer b.running.Unlock()
	defer b.memory.Store(0)
	defer b.signalled.Store(false)
	if err := b.awaitThaw(ctx); err != nil {
		return Exit{}, err
	}
	if err := b.send(command); err != nil {
		return Exit{}, err
	}
	for {
		select {
		case answer, alive := <-b.replies:
			if !alive {
				b.signal(unix.SIGKILL)
				return Exit{}, ErrClosed
			}
			if answer.Errno != 0 {
				return Exit{}, &fs.PathError{Op: "start", Path: command.Path, Err: unix.Errno(answer.Errno)}
			}
			if answer.Exit.Tried == outlastingProcess && b.signalled.Load() {
				answer.Exit.Tried = "" // It was told to stop.
			}
			return answer.Exit, answer.failure()
		case <-b.watch.C:
			if limit := b.inspect(); limit != "" {
				return Exit{Code: exitKilled, CPU: b.kill().CPU, Limit: limit}, nil
			}
		case <-ctx.Done():
			return b.kill(), ctx.Err()
		case <-b.closing:
			return b.kill(), ErrClosed
		}
	}
}

func (b *Box) awaitThaw(ctx context.Context) error {
	b.mu.Lock()
	thawed := b.thawed
	b.mu.Unlock()
	if thawed != nil {
		select {
		case <-thawed:
		case <-ctx.Done():
		case <-b.closing:
		}
	}
	select {
	case <-b.closing:
		return ErrClosed
	default:
		return ctx.Err()
	}
}

func (b *Box) send(command Command) error {
	dir := cmp.Or(command.Dir, b.setup.Layout.Work)
	message := request{Path: command.Path, Dir: dir, Argv: command.Argv, Env: commandEnv(b.env, dir, command.Env), Umask: defaultUmask, Terminal: command.Terminal}
	if command.Umask != nil {
		message.Umask = int(command.Umask.Perm())
	}
	return sendWithFiles(b.control, message, command.Stdin, command.Stdout, command.Stderr)
}

// kill ends the running command. The agent does this itself, since a guest's launcher
// gets hardly any processor time on a busy machine.
func (b *Box) kill() Exit {
	for deadline := time.Now().Add(killTimeout); time.Now().Before(deadline); {
		b.signal(unix.SIGKILL)
		select {
		case answer := <-b.replies:
			return answer.Exit
		case <-time.After(killInterval):
		}
	}
	_ = b.control.Close() // Later commands fail with ErrClosed.
	return Exit{Code: exitKilled}
}

func (b *Box) signal(signal unix.Signal) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.signalLocked(signal)
}

func (b *Box) signalLocked(signal unix.Signal) {
	if !b.ended {
		b.tree.signal(signal)
	}
}

// Terminate asks the running command, with all that it started, to end. It doesn't wait.
func (b *Box) Terminate() { b.signal(unix.SIGTERM) }

// Freeze stops every process in the box where it stands.
func (b *Box) Freeze() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.thawed == nil {
		b.thawed = make(chan struct{})
	}
	b.signalLocked(unix.SIGSTOP)
}

// Thaw lets a frozen box go on.
func (b *Box) Thaw() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.thawed != nil {
		close(b.thawed)
		b.thawed = nil
		b.signalLocked(unix.SIGCONT)
	}
}

// Close ends the running command, if any, and the box. It leaves in Work what commands wrote.
func (b *Box) Close() error { return b.close() }

func (b *Box) shutDown() error {
	close(b.closing)
	b.running.Lock()
	defer b.running.Unlock()
	b.mu.Lock()
	b.ended = true
	b.mu.Unlock()
	b.watch.Stop()
	_ = b.control.Close() // It may be closed already.
	err := b.lifeline.Close()
	if b.tree.session != b.tree.launcher {
		zygote.release()
	}
	if b.setup.Temp != "" {
		err = errors.Join(err, RemoveAll(b.setup.Temp))
	}
	return err
}
