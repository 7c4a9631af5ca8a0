package donate

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"zing/agent/lease"
	"zing/agent/sandbox"
	"zing/gridlet"
	"zing/gridlet/outputs"
)

const (
	// saveTime is how long a task has, after SIGTERM, to save its progress, and sendTime how long that may then travel.
	saveTime, sendTime = 5 * time.Second, 10 * time.Second
	// A checkpoint is sent at most every sendEvery, once it has stayed the same from one look to the next.
	lookEvery, sendEvery = time.Second, 30 * time.Second
	// mostSeen bounds the paths in the report that goes with a checkpoint, which is one message.
	mostSeen = 10_000
)

// saver returns the progress of a task that has a checkpoint, while it runs and before it is dropped.
type saver struct {
	// stop ends when the task is to save and end, and done is closed once its run is over.
	stop  context.Context
	ask   context.CancelFunc
	done  chan struct{}
	sent  outputs.Stamp
	ended sync.Once
}

// newSaver returns nil for a task with no checkpoint.
func newSaver(command gridlet.Command) *saver {
	if !lease.LocalName(command.Checkpoint) {
		return nil
	}
	v := &saver{done: make(chan struct{})}
	v.stop, v.ask = context.WithCancel(context.Background())
	return v
}

// runSaving runs a task's command. One that is asked to stop is revoked once its checkpoint is on its way.
func (l *lane) runSaving(ctx context.Context, t *task, command sandbox.Command) (exit sandbox.Exit, err error) {
	v := t.saver
	if v == nil {
		return l.runCommand(ctx, t, command)
	}
	v.sent = l.stampCheckpoint(t)
	running, kill := context.WithCancel(ctx)
	defer kill()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		exit, err = l.runCommand(running, t, command)
	}()
	looks := time.NewTicker(lookEvery)
	defer looks.Stop()
	for last, sentAt := v.sent, time.Now(); v.stop.Err() == nil; {
		select {
		case <-ended:
			return exit, err
		case <-v.stop.Done():
		case <-looks.C:
			now := l.stampCheckpoint(t)
			if now == last && time.Since(sentAt) >= sendEvery && l.sendCheckpoint(t, false) {
				sentAt = time.Now()
			}
			last = now
		}
	}
	l.setFrozen(false)
	l.box.Terminate()
	limit := time.AfterFunc(saveTime, kill)
	// One that had to be killed may have left half of a file.
	if <-ended; limit.Stop() && err == nil {
		l.sendCheckpoint(t, true)
	}
	t.revoke()
	return exit, context.Canceled
}

// openCheckpoint returns no file unless there is a regular one. In a view, that must be one that the task wrote.
func (l *lane) openCheckpoint(t *task, ended bool) (file *os.File, mode fs.FileMode, report *gridlet.Report) {
	name := t.Command.Checkpoint
	switch full := strings.TrimPrefix(name, gridlet.RootMark); {
	case l.hasFolder():
		if file, _ = l.root.OpenFile(path.Join(folderName, name), os.O_RDONLY|syscall.O_NONBLOCK, 0); file != nil {
			mode = stampOpen(file).Mode
		}
	case ended:
		if at := slices.IndexFunc(t.outputs, func(file lease.File) bool { return file.Name == name }); at >= 0 {
			file, _ = os.Open(t.contents[name].Path)
			mode, report = t.outputs[at].Mode, t.outcome.Report
		}
	default:
		if !path.IsAbs(full) {
			full = path.Join(l.session.setup.View.Dir, name)
		}
		content, kind, seen := l.inView.Peek(full)
		file, _ = os.Open(content)
		mode, report = kind, &seen
	}
	if file != nil && (!mode.IsRegular() || report != nil && len(report.Seen) > mostSeen) {
		file.Close()
		return nil, 0, nil
	}
	return file, mode, report
}

func stampOpen(file *os.File) outputs.Stamp {
	info, _ := file.Stat()
	return outputs.StampOf(info)
}

func (l *lane) stampCheckpoint(t *task) outputs.Stamp {
	file, _, _ := l.openCheckpoint(t, false)
	if file == nil {
		return outputs.Stamp{}
	}
	defer file.Close()
	return stampOpen(file)
}

// sendCheckpoint sends the file if it is new. The submitter takes it only if it stayed the same while it was read.
func (l *lane) sendCheckpoint(t *task, ended bool) (sent bool) {
	file, mode, report := l.openCheckpoint(t, ended)
	if file == nil {
		return false
	}
	defer file.Close()
	s, stamp := l.session, stampOpen(file)
	if stamp == t.saver.sent || stamp.Size > s.outputLimit() {
		return false
	}
	_, err := s.conn.PostFile(t.ctx, t.id, lease.File{Stream: lease.Checkpoint, Mode: mode}, func(w io.Writer) error {
		_, err := io.CopyN(w, file, stamp.Size)
		return err
	})
	if err != nil || stampOpen(file) != stamp {
		return false
	}
	t.saver.sent = stamp
	s.conn.Send(lease.Message{Attempt: t.id, End: true, Report: report})
	return true
}

// listCheckpoint puts the checkpoint in a result even if the run left it as it was, since the submitter may have another copy by now.
func (t *task) listCheckpoint() {
	name := t.Command.Checkpoint
	if t.saver == nil || slices.Contains(t.outcome.Removed, name) || slices.ContainsFunc(t.outputs, func(file lease.File) bool { return file.Name == name }) {
		return
	}
	if !slices.ContainsFunc(t.inputs, func(file gridlet.File) bool { return file.Name == name && file.Mode.IsRegular() }) {
		if t.saver.sent.Exists() {
			t.outcome.Removed = append(t.outcome.Removed, name)
		}
		return
	}
	if info, err := os.Lstat(filepath.Join(t.filesDir(), name)); err == nil && info.Mode().IsRegular() {
		t.outputs = append(t.outputs, lease.File{Name: name, Mode: info.Mode(), ModTime: info.ModTime()})
	}
}

// evict takes a running task's slot back. One with a checkpoint saves first.
func (t *task) evict() {
	if t.saver == nil {
		t.revoke()
		return
	}
	t.saver.ask()
}

// finish is called when a task has left its lane.
func (v *saver) finish() {
	if v != nil {
		v.ended.Do(func() { close(v.done) })
	}
}

// startSaving asks the running tasks to save, starts no more, and returns what waits for them, or nil.
func (s *session) startSaving() (wait func()) {
	var savers []*saver
	s.queue.locked(func() {
		for _, t := range s.queue.running {
			if t.saver != nil {
				savers, s.queue.ready = append(savers, t.saver), false
				t.saver.ask()
			}
		}
	})
	if savers == nil {
		return nil
	}
	return func() {
		ctx, cancel := context.WithTimeout(s.ctx, saveTime+sendTime)
		defer cancel()
		for _, v := range savers {
			select {
			case <-v.done:
			case <-ctx.Done():
			}
		}
		_ = s.lessee.conn.Drain(ctx) // The tasks then go on from an earlier checkpoint.
	}
}

// endAfterSaving ends the session once its tasks have saved.
func (s *session) endAfterSaving(cause error) {
	wait := s.startSaving()
	if wait == nil {
		s.end(cause)
		return
	}
	go func() {
		wait()
		s.end(cause)
	}()
}

// saveAll lets every guest save before the agent stops.
func (d *Donor) saveAll() {
	var saving sync.WaitGroup
	for _, s := range d.guestSessions() {
		if wait := s.startSaving(); wait != nil {
			saving.Go(func() {
				wait()
				// The submitter closes the job once it has read all before this, and only then may the connection go.
				s.conn.Send(lease.Message{Refusal: &lease.Refusal{Why: "its agent is stopping", Passing: true}})
				select {
				case <-s.ctx.Done():
				case <-time.After(time.Second):
				}
			})
		}
	}
	saving.Wait()
}
