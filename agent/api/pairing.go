package api

// The endpoints that pair two machines on one network.
var (
	// Pair announces this machine for as long as the call lasts, and ends once it is paired. It takes a circle's name, if there are several.
	Pair = Stream[string, Pairing]{"/v1/pair"}
	// PairWith takes the id of a machine that is nearby.
	PairWith    = Endpoint[string, Nothing]{"/v1/pair/with"}
	ConfirmPair = Endpoint[PairAnswer, Nothing]{"/v1/pair/confirm"}
)

// Pairing is how far a pairing has come.
type Pairing struct {
	Nearby []Nearby
	// With and Code are set while the owner is asked, and Agreed once they have said yes.
	With, Code string
	Agreed     bool
	// Problem is why the last try failed.
	Problem string
	// Joined is set in the last event.
	Joined *Circle
}

// Nearby is a machine on this network that is being paired too.
type Nearby struct{ ID, Name, Address string }

// PairAnswer says whether the other machine shows the same code.
type PairAnswer struct {
	Code string
	Same bool
}
