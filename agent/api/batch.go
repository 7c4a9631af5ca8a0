package api

import "time"

// The endpoints for batches, and for the folders whose new files make them.
var (
	// BatchFiles returns the news of a batch's files.
	BatchFiles = Endpoint[FileMark, FileNews]{"/v1/jobs/files"}

	WatchedFolders = Endpoint[Nothing, []WatchedFolder]{"/v1/folders"}
	// WatchFolder takes an order with one folder as its Paths.
	WatchFolder = Endpoint[Order, WatchedFolder]{"/v1/folders/watch"}
	// UnwatchFolder takes an id, or a folder's path.
	UnwatchFolder = Endpoint[string, Nothing]{"/v1/folders/unwatch"}
)

// Batch sums up a job that applies one preset to many files.
type Batch struct {
	Preset string `json:"preset"`
	// Source names what was chosen, and Folder is where the outputs go.
	Source string `json:"source"`
	Folder string `json:"folder"`
	// Files counts those that are Done, Failed or Skipped, and the rest. An earlier job has done the skipped ones.
	Files   int `json:"files"`
	Done    int `json:"done"`
	Failed  int `json:"failed"`
	Skipped int `json:"skipped"`
	// Before and After are the sizes of the files that are Done, and of their outputs.
	Before int64 `json:"bytes_before"`
	After  int64 `json:"bytes_after"`
}

// Left counts the files that are still to do.
func (b Batch) Left() int { return b.Files - b.Done - b.Failed - b.Skipped }

// BatchFile is one file of a batch. Its state is Waiting, Running, Done, Failed, or Unchanged if it was skipped.
type BatchFile struct {
	Index int `json:"-" cbor:"index"`
	// Name starts in the folder that was chosen.
	Name   string `json:"name"`
	State  State  `json:"state"`
	Before int64  `json:"bytes_before"`
	After  int64  `json:"bytes_after"`
	Error  string `json:"error,omitempty"`
}

// FileMark picks a batch, and says how much of its news the client has.
type FileMark struct {
	ID            string
	Edition, Seen int
}

// FileNews is the changes to a batch's files after a mark, or all of them if the edition is another.
type FileNews struct {
	Edition int
	Changes []BatchFile
}

// FileList is a client's copy of a batch's files.
type FileList struct {
	Mark  FileMark
	Files []BatchFile
}

// Apply brings the list up to date.
func (l *FileList) Apply(news FileNews) {
	if news.Edition != l.Mark.Edition {
		l.Mark.Edition, l.Mark.Seen, l.Files = news.Edition, 0, nil
	}
	l.Mark.Seen += len(news.Changes)
	for _, file := range news.Changes {
		if file.Index < len(l.Files) {
			l.Files[file.Index] = file
		} else {
			l.Files = append(l.Files, file)
		}
	}
}

// WatchedFolder is a folder whose new files get a preset.
type WatchedFolder struct {
	ID    string    `json:"id"`
	Order Order     `json:"order"`
	Since time.Time `json:"since"`
	// Output is where the results go.
	Output string `json:"output"`
	// Problem says why it can't be watched just now.
	Problem string `json:"problem,omitempty"`
}
