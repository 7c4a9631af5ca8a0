package lease

// StandingProtocol asks a member whether it would help: one Request, which may name no program, and one Standing.
// Unlike a lease, it reserves nothing and runs no probe.
const StandingProtocol = "/zing/standing/1"

// MaxStanding bounds both messages.
const MaxStanding = 64 << 10

// Standing is what a member would do for the machine that asks.
type Standing struct {
	// Why is what its Refusal would say, or empty if it would help.
	Why string
	// Apps are the described ones that it has, and AnyProgram means that it needs none.
	Apps       []string
	AnyProgram bool
}
