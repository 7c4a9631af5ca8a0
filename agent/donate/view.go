package donate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/lease"
	"zing/agent/network"
	"zing/agent/sandbox"
	"zing/agent/view"
	"zing/agent/view/mirror"
	"zing/agent/view/viewfs"
	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/wake"
)

const (
	// mostReported bounds the bytes of the names in an outcome, which is one message.
	mostReported = 3 << 20
)

var errNoConsent = errors.New("its owner can let members bring their own programs with `zing allow --any`")

// whyNoView says why a guest can't run its own program here.
func (d *Donor) whyNoView(request lease.Request) error {
	if in, err := d.Membership.FindCircle(request.Circle); err != nil || in.Open || request.View.System == "" {
		return errors.ErrUnsupported
	}
	if !d.Owner.Settings().AllowAny {
		return errNoConsent
	}
	err := view.ThisProcessor().Runs(request.View)
	if err == nil {
		err = d.HostsViews()
	}
	if err != nil {
		return fmt.Errorf("it can't run this machine's copy, as %w", err)
	}
	return nil
}

// checkViews says why this machine can't mount a view.
func (d *Donor) checkViews() error {
	// Each trial mostly waits for its sandbox to start, so they run side by side.
	mounted := make(chan error)
	go func() { mounted <- viewfs.Check(d.ctx) }()
	if _, err := d.Confinement(); err != nil {
		<-mounted //nolint:errcheck // The first cause is told.
		return fmt.Errorf("no sandbox works: %w", err)
	}
	return <-mounted
}

// broughtProgram is one that comes through the view. A descriptor serves only to follow its progress.
func broughtProgram(library *descriptors.Library, request lease.Request) program {
	p := program{name: request.Program, brought: true}
	if request.App != "" {
		if p.app, _ = library.App(request.App); p.app == nil {
			p.app = &descriptors.App{}
		}
	}
	return p
}

// pacedStream is a stream that is held to the owner's bandwidth.
type pacedStream struct {
	paced
	reset func() error
}

func (p pacedStream) Close() error { return p.reset() }

func (d *Donor) pace(stream network.Stream) io.ReadWriteCloser {
	return pacedStream{paced{d.bandwidth, d.ctx, stream}, stream.Reset}
}

// openView connects to the submitter's files, and returns once the software that the last run used is here.
func (s *session) openView(setup view.Setup) error {
	d := s.donor
	dial := func(ctx context.Context, id peer.ID, protocol string) (io.ReadWriteCloser, error) {
		stream, err := d.Node.Open(ctx, id, protocol)
		if err != nil {
			return nil, err
		}
		return d.pace(stream), nil
	}
	stream, err := dial(s.ctx, s.peer, view.Protocol)
	if err != nil {
		return err
	}
	files := d.mirrors.Open(stream, mirror.Config{
		Token: setup.Token, Submitter: s.peer.String(), Cache: d.Chunks,
		Dial: func(ctx context.Context, donor string) (io.ReadWriteCloser, error) {
			id, err := peer.Decode(donor)
			if err != nil {
				return nil, err
			}
			return dial(ctx, id, view.PeerProtocol)
		},
	})
	s.files.Store(files)
	s.helpers.Go(func() {
		select {
		case <-files.Lost():
			s.end(&lease.Refusal{Why: "it lost this machine's files", Passing: true})
		case <-s.ctx.Done():
		}
		files.Close()
		d.Blobs.Trim()
	})
	select {
	case <-files.Warm():
	case <-s.ctx.Done():
	}
	return nil
}

// checkConsent ends a job whose program came with it, once the owner no longer allows that.
func (s *session) checkConsent() {
	if s.program.brought && !s.donor.Owner.Settings().AllowAny {
		s.end(&lease.Refusal{Why: errNoConsent.Error(), Passing: true})
	}
}

// layerDir is beside the lane's folder, which a guest may write in.
func (l *lane) layerDir() string { return l.dir + ".layer" }

// hasFolder is false for a task in a view, which runs in the submitter's folder.
func (l *lane) hasFolder() bool { return !l.session.program.brought || l.session.program.app != nil }

// start builds a sandbox, on the submitter's files if the job brought its program.
func (l *lane) start(config sandbox.Config, t *task) (*sandbox.Box, error) {
	s := l.session
	if !s.program.brought {
		return sandbox.Start(s.donor.ctx, config)
	}
	if config.Programs = []string{s.setup.View.Program}; !l.hasFolder() {
		config.Work = ""
	}
	box, err := viewfs.Start(s.ctx, config, viewfs.Config{Mirror: s.files.Load(), Setup: *s.setup.View, Owners: t.Ticket.Owners, Layer: l.layerDir(), Room: config.Limits.Scratch})
	if err != nil {
		return nil, err
	}
	l.inView = box
	return box.Box, nil
}

// memoryFor is how much a task may write without the disk. A checkpoint, and a result that must wait, need that.
func (l *lane) memoryFor(t *task) int64 {
	const memory, mostWaiting = 1<<20 - 1, 8
	if t.Command.Checkpoint != "" || l.session.results.finished.Len() >= mostWaiting {
		return 0
	}
	return memory
}

// runCommand gives a task in a view what it saw and, unless it has a folder of its own, what it changed.
func (l *lane) runCommand(ctx context.Context, t *task, command sandbox.Command) (sandbox.Exit, error) {
	s := l.session
	if l.inView == nil {
		return l.box.Run(ctx, command)
	}
	if command.Path = s.setup.View.Program; !l.hasFolder() {
		command.Dir = s.setup.View.Dir
	}
	if command.Terminal = t.terminal(); t.Command.Streams.Merged {
		command.Stderr = command.Stdout
	}
	began := time.Now()
	s.queue.locked(func() { t.box = l.box })
	exit, outcome, err := l.inView.Attempt(ctx, *t.Ticket, command, l.memoryFor(t))
	s.queue.locked(func() { t.box = nil })
	outcome.Report.Began, outcome.Report.Ended = began.UnixNano(), time.Now().UnixNano()
	if _, cannotStart := errors.AsType[*fs.PathError](err); cannotStart && !wake.IsClosed(s.files.Load().Lost()) {
		outcome.Report.Unsupported, err = "starts "+s.program.name, nil
	}
	const illegalInstruction = 128 + 4
	if exit.Code == illegalInstruction {
		outcome.Report.Unsupported = "needs instructions that a peer's processor lacks"
	}
	t.outcome.Report = &outcome.Report
	t.checkKeyboard(command.Stdin)
	if !l.hasFolder() && err == nil && !outcome.Report.Void() {
		err = t.takeChanges(outcome, s.setup.View.Dir)
	}
	for _, change := range outcome.Changes {
		if change.Content != "" {
			_ = os.Remove(change.Content) // Those that the task took are gone.
		}
	}
	return exit, err
}

// takeChanges moves what an attempt wrote out of the layer. Names are relative to the working folder, where they can be.
func (t *task) takeChanges(outcome viewfs.Outcome, dir string) error {
	size := 0
	nameOf := func(full string) string {
		if name, inside := strings.CutPrefix(full, dir+"/"); inside {
			return name
		}
		return gridlet.RootMark + full
	}
	for name := range t.outcome.Report.Seen {
		size += len(name) + 12
	}
	written := map[string]bool{}
	for _, change := range outcome.Changes {
		written[change.Path] = true
	}
	for _, full := range slices.DeleteFunc(outcome.Removed, func(full string) bool { return written[full] }) {
		t.outcome.Removed, size = append(t.outcome.Removed, nameOf(full)), size+len(full)+len(gridlet.RootMark)+3
	}
	unusable := func(full string) bool {
		return full == dir || strings.Contains(full, gridlet.RootMark) || !lease.LocalName(nameOf(full))
	}
	switch {
	case len(outcome.Changes) > lease.MaxFiles:
		return &gridlet.LimitError{Limit: fmt.Sprint(lease.MaxFiles, " files")}
	case size > mostReported:
		t.outcome.Report, t.outcome.Removed = &gridlet.Report{Unsupported: "uses more files than a peer can report"}, nil
		return nil
	case slices.ContainsFunc(outcome.Removed, unusable), slices.ContainsFunc(outcome.Changes, func(c viewfs.Change) bool { return unusable(c.Path) }):
		t.outcome.Report.Unsupported, t.outcome.Removed = "changes the working folder itself, or a file with a reserved or very long name", nil
		return nil
	case len(outcome.Changes) == 0:
		return nil
	}
	t.contents = map[string]gridlet.Output{}
	for i, change := range outcome.Changes {
		file := lease.File{Name: nameOf(change.Path), Mode: change.Mode, ModTime: change.ModTime, AccessTime: change.AccessTime, Size: change.Size}
		content := gridlet.Output{Inline: []byte(change.Target)}
		if file.Mode.IsDir() {
			file.Mode &^= fs.ModeSetgid // A folder inherits it on the submitter too.
		}
		if file.Mode&^(fs.ModePerm|fs.ModeDir|fs.ModeSymlink) != 0 {
			file.Mode = fs.ModeIrregular
		}
		if change.Inline != nil {
			content.Inline = change.Inline
		} else if change.Content != "" {
			content = gridlet.Output{Path: filepath.Join(t.dir, strconv.Itoa(i))}
			if err := cmp.Or(os.MkdirAll(t.dir, 0o700), os.Rename(change.Content, content.Path)); err != nil {
				return err
			}
		}
		t.outputs, t.outputSize, t.contents[file.Name] = append(t.outputs, file), t.outputSize+change.Size, content
	}
	return nil
}

// feedStdin passes a task's input through a pipe, since the file that holds it is outside the view.
func (l *lane) feedStdin(t *task, name string) (*os.File, error) {
	file, err := os.OpenInRoot(t.filesDir(), name)
	if err != nil {
		return nil, err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	l.session.helpers.Go(func() {
		defer file.Close()
		defer writer.Close()
		_, _ = io.Copy(writer, file) // The command need not read it all.
	})
	return reader, nil
}
