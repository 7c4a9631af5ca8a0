//go:build !linux

package flow

// readWatcher can't see reads here, so every file of the folder counts as read.
type readWatcher struct{}

func watchReads(Folder, []string) *readWatcher { return nil }

func (*readWatcher) close() map[string]bool { return nil }
