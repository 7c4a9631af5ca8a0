package donate

import (
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"zing/agent/lease"
	"zing/agent/sandbox"
	"zing/gridlet"
)

// resultSender returns finished tasks while the lanes go on with others.
type resultSender struct {
	session  *session
	finished *lease.Queue[*task]
	kept     kept
}

// run lasts as long as the job.
func (r *resultSender) run() {
	s := r.session
	for tasks := r.finished.Take(s.ctx); len(tasks) > 0; tasks = r.finished.Take(s.ctx) {
		if err := s.checkInputs(); err != nil {
			s.end(&lease.Refusal{Why: err.Error(), Passing: true})
			return
		}
		for _, t := range tasks {
			r.send(t)
		}
		if !r.mayWait() {
			s.conn.Flush()
		}
	}
}

// mayWait reports whether so much is queued that results may wait a moment, to share a packet.
func (r *resultSender) mayWait() (deep bool) {
	const deepQueue = 8
	q := &r.session.queue
	q.locked(func() { deep = len(q.waiting) >= deepQueue })
	return deep
}

func (r *resultSender) send(t *task) {
	s := r.session
	if t.outcome.Fault == "" {
		if err := t.sendOutputs(s.conn); err != nil {
			t.outcome = lease.Outcome{Fault: "can't read its result: " + err.Error()}
		}
	}
	if t.ctx.Err() != nil {
		t.outcome = lease.Outcome{Dropped: true}
	}
	_ = s.conn.AwaitRoom(s.ctx) // If the job has ended, the outcome is ignored.
	s.conn.Post(lease.Message{Attempt: t.id, Outcome: &t.outcome})
	r.kept.take(t, s.dir)
	s.tasks.remove(t)
	t.revoke()
	if _, err := os.Lstat(t.dir); err == nil {
		s.conn.Flush() // Removing large files takes a while.
		s.donor.warn("remove a gridlet's files", sandbox.RemoveAll(t.dir))
	}
}

// sendOutputs streams a task's captured output and its files.
func (t *task) sendOutputs(conn lease.Channel) error {
	if err := t.ctx.Err(); err != nil {
		return err
	}
	post := func(file lease.File, content gridlet.Output) error {
		write := func(w io.Writer) error {
			_, err := content.WriteFrom(w, file.Grown)
			return err
		}
		if file.Mode.IsDir() || file.Mode == fs.ModeIrregular {
			write = nil
		}
		_, err := conn.PostFile(t.ctx, t.id, file, write)
		return err
	}
	for stream, content := range map[lease.Stream]gridlet.Output{lease.Stdout: t.stdout, lease.Stderr: t.stderr} {
		if content.Size == 0 {
			continue
		}
		if err := post(lease.File{Stream: stream}, content); err != nil {
			return err
		}
	}
	// What can't travel arrives as an empty file, so if it is a folder, nothing may follow from inside it.
	irregular := map[string]bool{}
	for _, file := range t.outputs {
		if liesIn(irregular, file.Name) {
			continue
		} else if file.Mode == fs.ModeIrregular {
			irregular[file.Name] = true
		}
		if file.Mode.IsRegular() {
			file.Grown = t.growth.alreadySent(file.Name, filepath.Join(t.filesDir(), file.Name))
		}
		content := gridlet.Output{Path: filepath.Join(t.filesDir(), file.Name)}
		if t.contents != nil {
			content = t.contents[file.Name]
		} else if file.Mode&fs.ModeSymlink != 0 {
			target, err := os.Readlink(content.Path)
			if err != nil {
				return err
			}
			content = gridlet.Output{Inline: []byte(target)}
		}
		if err := post(file, content); err != nil {
			return err
		}
	}
	return nil
}

func liesIn(folders map[string]bool, name string) bool {
	for dir := path.Dir(name); len(folders) > 0 && dir != "."; dir = path.Dir(dir) {
		if folders[dir] {
			return true
		}
	}
	return false
}
