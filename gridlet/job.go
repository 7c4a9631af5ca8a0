package gridlet

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os/exec"
)

// Job is a command that can be cut into gridlets and put together again.
//
// Planning the same command on the same files gives the same Job, so a restarted
// agent plans anew and passes its stored results to Merge again.
type Job interface {
	Outline() Outline
	// Cut makes the gridlet for a span, held to so many threads. Several calls may run at once.
	Cut(ctx context.Context, span Span, threads int) (Gridlet, error)
	// Check says why a result that exited with 0 can't be the span's. Several calls may run at once.
	Check(ctx context.Context, span Span, result Result) error
	// Merge takes each span's accepted result once, in any order, one call at a time.
	Merge(ctx context.Context, span Span, result Result) error
	// Finish puts the outputs in place once every unit is merged, and returns the exit code.
	Finish(ctx context.Context) (int, error)
	// Close stops whatever still runs and removes all that is not a finished output.
	Close() error
}

// ErrHalt, from Merge, ends a job early: no more gridlets run, and Finish is called.
var ErrHalt = errors.New("the job halted")

// Void, from Cut or Merge, means that the attempt doesn't count and that nobody is to blame. The span is
// cut and run again. A job bounds its own reruns, and never asks for Here under Site.RemoteOnly.
type Void struct {
	Why string
	// Here means that the span must run on the submitter.
	Here bool
	// Passing means that it only lost to another writer.
	Passing bool
}

func (v *Void) Error() string { return v.Why }

// LimitError says that a gridlet's files are past a fixed limit, so that another donor would fare no better.
type LimitError struct {
	// Limit is the limit with its unit, such as "100000 files".
	Limit string
}

func (e *LimitError) Error() string { return "more than the limit of " + e.Limit }

// InPlace is a Job whose attempts on the submitter run in the user's folder, and take no lease.
type InPlace interface {
	// RunHere runs a span there. It is never run twice at once, nor revoked for a faster copy.
	// dir doesn't exist yet, and is for the Result's long output and Files. That goes to Merge like any other.
	RunHere(ctx context.Context, span Span, threads int, dir string) (Result, error)
}

// Starter is a Job with work to begin on the submitter before its first gridlet is cut.
// A job that is only planned is never started.
type Starter interface {
	Start(ctx context.Context) error
}

// Feeder is a Job that finds its units as it runs. Its Outline is Open, and counts those that it expects.
type Feeder interface {
	// Feed reports each new count, from none on, until ctx ends or none is left.
	Feed(ctx context.Context, grown func(units int, open bool)) error
}

// Salvager is a Job that can use the finished start of an attempt that was lost or stopped.
type Salvager interface {
	// Salvage returns how many of a span's first units a partial result holds in full, if any, and a result
	// for just those, which must pass Check. The partial result has the start of both streams and of each
	// Growing file, as first written: a later change to bytes that were sent is not seen. Salvage may change
	// the files in its Dir, and need not work out their sizes and sums anew. It holds the job up, so it must be quick.
	Salvage(ctx context.Context, span Span, partial Result) (units int, result Result, err error)
}

// Counter is a Salvager whose app may print no progress, which its output then shows instead.
type Counter interface {
	// Count is the units that Salvage would keep. It changes nothing, and the files may grow meanwhile.
	Count(span Span, partial Result) (units int)
}

// Deliverer is a Job that places some outputs before Finish.
type Deliverer interface {
	// Remainder is the plain command that does what the job has not yet delivered, or nil if there is no such command.
	Remainder() []string
}

// Translator is a Job whose pieces know files by other names than the user's.
type Translator interface {
	// ShowErrors prints a failed result's standard error as the plain command would have.
	ShowErrors(span Span, result Result) error
}

// Comparer is a Job whose right results may differ in their bytes.
type Comparer interface {
	// Same reports whether two checked results of one span agree, within the descriptor's tolerance.
	Same(ctx context.Context, span Span, a, b Result) (bool, error)
}

// Outline describes a Job to whoever finds machines for it.
type Outline struct {
	Shape
	// App names the descriptor. It is empty for a program that donors must allow.
	App string
	// Program is Argv[0] of every gridlet.
	Program string
	// Fingerprint, if set, is what each.Fingerprint must give for a donor's copy of Program.
	Fingerprint string
	// HereOnly, if set, is why no donor can run the job without a view.
	HereOnly string
	// Unit is what a unit is called, in the singular: "frame", "page", "task".
	Unit   string
	Shared []Shared
	// Sources are the files that the job reads. Stored results are void once one changes.
	Sources []string
	// Threaded means that the plain command already keeps all of one machine's cores busy.
	Threaded bool
	// Preview, if set, is a file that holds the finished start of the output while the job runs.
	Preview string
}

// Site is the place on the submitter where a Job is planned and merged.
type Site struct {
	// JobID stays the same across restarts, and is safe in a file name.
	JobID string
	// Dir, Env and Umask are those of the user's command.
	Dir   string
	Env   []string
	Umask fs.FileMode
	// RemoteOnly means that no gridlet may run on the submitter.
	RemoteOnly bool
	// Scratch is an empty private folder, removed after Close. It holds the journal for outputs.Recover.
	Scratch string
	// StateDir, if set, is a folder of the job's own that lasts until the job has ended for good. It may not exist yet.
	StateDir string
	// CacheDir is the same for large files that could be made again.
	CacheDir string
	// Stdout and Stderr reach the user as the command's own.
	Stdout, Stderr io.Writer
	Runner         Runner
	// HasRoom, if set, waits until the user has been given all output so far, and reports whether so much more would follow at once.
	HasRoom func(stdout, stderr int64) bool
	// Watch, if set, may trace a task that is about to start in place. It returns what to call when that has ended.
	// seen, if set, wants each path that the task opens or looks at.
	Watch func(cmd *exec.Cmd, naming Naming, seen Observer) (ended func())
	// Claim, if set, says why a task may not write the file with this name, as the user would type it.
	Claim func(name string) error
	// BeforeHere, if set, is called before each run in place.
	BeforeHere func()
	// Observe, if set, wants the paths of all those runs that can be traced.
	Observe Observer
}

// Runner runs a descriptor's commands on this machine, in the sandbox.
type Runner interface {
	// Run returns the exit code. An error means that the command could not run, or that ctx ended.
	Run(ctx context.Context, run Run) (int, error)
}

// Run is one command for a Runner.
type Run struct {
	Argv []string
	Env  []string
	// Dir is the only place where it can write, and its working folder unless Cwd is set.
	Dir, Cwd string
	// Read lists further files and folders that it may read, such as the targets of links in Dir.
	Read []string
	// A nil stream is the null device.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Thumbnailer is a Job that can show its output while it runs.
type Thumbnailer interface {
	// Thumbnail is a small PNG of what is merged so far, or empty. It may be called at any time.
	Thumbnail() []byte
}
