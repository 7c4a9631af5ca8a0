package sandbox

const (
	// These are the Argv[0] by which a process knows its part.
	launcherName = "zing-sandbox"
	zygoteName   = "zing-guests"
	// controlFD carries a setup, then requests, and a reply to each.
	controlFD = 3
	// lifelineFD is a pipe that closes when the agent ends, however it ends.
	lifelineFD = 4
	// maxMessage is above the kernel's limit on a command line.
	maxMessage   = 16 << 20
	defaultUmask = 0o022
)

// kind is what must be known of a box before its launcher starts.
type kind struct {
	Mode    string
	Sockets bool
	// Mounted means that it has a Root, with these settings.
	Mounted, Owners bool
	UID, GID        int
}

func (k kind) hasSockets() bool { return k.Sockets && k.Mode == ModeNamespaces }

type setup struct {
	Kind kind
	// Root means that the agent is root, whoever the launcher seems to be.
	Root   bool
	Layout layout
	// Temp is the folder in View.Work that serves as HOME and TMPDIR.
	Temp  string
	Guest bool
	Watch bool
	// Host and Groups are the Root's.
	Host   string
	Groups []int
	Limits Limits
}

// request comes with the command's standard streams.
type request struct {
	Path, Dir string
	Argv, Env []string
	Umask     int
	Terminal  Terminal `cbor:",omitzero"`
}

type reply struct {
	Exit    Exit
	Failure string
	// Errno is why a program could not be started.
	Errno uint32
}
