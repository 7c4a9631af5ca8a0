package gridlet

// Use is what a traced command is about to do with a path. Zero is only a look.
type Use uint8

const (
	// Reads covers listing a folder.
	Reads Use = 1 << iota
	// Writes covers making, changing and removing.
	Writes
	// Arrives means that something is renamed to it, with all that it holds.
	Arrives
	Appends
)

// Observer is told of each path that a command uses on this machine, while that waits.
type Observer func(path string, use Use)
