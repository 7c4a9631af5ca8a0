package api

var (
	// Reload makes the agent read its settings file now. The request names the setting that was just set.
	Reload = Endpoint[string, Nothing]{"/v1/settings/reload"}
	// Favours lists the peers with whom work was exchanged, best rank first.
	Favours = Endpoint[Nothing, []Favour]{"/v1/favours"}
)

// Favour is the work exchanged with one peer, in core-seconds.
type Favour struct {
	Peer     string  `json:"peer"`
	Name     string  `json:"name"`
	Given    float64 `json:"given"`
	Received float64 `json:"received"`
	// Balance is what this agent owes the peer.
	Balance float64 `json:"balance"`
	// Rank is the peer's weight when several want this machine's slots.
	Rank float64 `json:"rank"`
}
