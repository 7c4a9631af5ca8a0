package batch

import (
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"zing/agent/api"
	"zing/agent/wire"
	"zing/gridlet/outputs"
)

// fileList is the states of a batch's files, as a log of changes that clients follow.
type fileList struct {
	mu      sync.Mutex
	news    api.FileNews
	files   []api.BatchFile
	summary api.Batch
}

func newFileList(summary api.Batch) *fileList {
	return &fileList{news: api.FileNews{Edition: int(time.Now().UnixMicro())}, summary: summary}
}

func (l *fileList) add(name string, size int64) (index int) {
	file := api.BatchFile{Index: len(l.files), Name: name, State: api.Waiting, Before: size}
	l.files, l.news.Changes = append(l.files, file), append(l.news.Changes, file)
	l.summary.Files++
	return file.Index
}

// set changes a file that has not reached its last state. after is the size of its output.
func (l *fileList) set(index int, state api.State, after int64, failure string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	file := &l.files[index]
	if file.State == state || file.State != api.Waiting && file.State != api.Running {
		return
	}
	file.State, file.After, file.Error = state, after, failure
	l.news.Changes = append(l.news.Changes, *file)
	switch state {
	case api.Done:
		l.summary.Done, l.summary.Before, l.summary.After = l.summary.Done+1, l.summary.Before+file.Before, l.summary.After+after
	case api.Failed:
		l.summary.Failed++
	case api.Unchanged:
		l.summary.Skipped++
	}
}

func (l *fileList) sum() api.Batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.summary
}

func (l *fileList) since(mark api.FileMark) api.FileNews {
	l.mu.Lock()
	defer l.mu.Unlock()
	news := l.news
	if mark.Edition == news.Edition {
		news.Changes = news.Changes[min(max(0, mark.Seen), len(news.Changes)):]
	}
	news.Changes = slices.Clip(news.Changes)
	return news
}

// save keeps the last states, as an edition of their own.
func (l *fileList) save(path string) error {
	for index := range l.files {
		l.set(index, api.Waiting, 0, "")
	}
	return outputs.Write(path, 0o077, func(w io.Writer) error {
		return wire.Write(w, api.FileNews{Edition: l.news.Edition + 1, Changes: l.files})
	})
}

func loadList(path string) *fileList {
	const maxSize = 1 << 30
	l := &fileList{}
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		l.news, _ = wire.Read[api.FileNews](file, maxSize) // It is only a cache.
	}
	return l
}
