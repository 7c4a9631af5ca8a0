package api

import "time"

// The endpoints that deal with circles and their members.
var (
	Invite = Endpoint[InviteRequest, Invitation]{"/v1/invite"}
	Join   = Endpoint[string, Circle]{"/v1/join"}
	Peers  = Endpoint[Nothing, []Peer]{"/v1/peers"}
	// Helpers is Peers for one program of a described app.
	Helpers = Endpoint[string, []Peer]{"/v1/peers/helpers"}
	Circles = Endpoint[Nothing, []Circle]{"/v1/circles"}
	Found   = Endpoint[Circle, Circle]{"/v1/circles/found"}
	Remove  = Endpoint[Membership, []Removal]{"/v1/circles/remove"}
	Leave   = Endpoint[string, Removal]{"/v1/circles/leave"}
	// Rename sets this machine's name unless given none, and returns the name by which others know it.
	Rename = Endpoint[string, string]{"/v1/name"}
	// RenamePeer gives a member a name for this machine's own use, and returns the name that it now has here.
	RenamePeer = Endpoint[Nickname, string]{"/v1/peers/name"}
	Doctor     = Endpoint[Nothing, []Finding]{"/v1/doctor"}
)

// Circle is a circle that this machine is in.
type Circle struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Open bool   `json:"open"`
	// Members and Online count this machine too.
	Members int `json:"members"`
	Online  int `json:"online"`
}

// Peer is another member.
type Peer struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Online bool   `json:"online"`
	// Circles holds the names of those shared.
	Circles []string `json:"circles"`
	// Address is the far end of the connection, or the relay that carries it.
	Address string `json:"address,omitempty"`
	Relayed bool   `json:"relayed"`
	// OtherVersion means that its Zing can't work with this one, and NeedsUpgrade that it is the older of the two.
	OtherVersion bool `json:"other_version"`
	NeedsUpgrade bool `json:"needs_upgrade"`
	// Reason says why it would not help now, if it wouldn't, and Remedy what would change that.
	Reason string `json:"reason,omitempty"`
	Remedy string `json:"remedy,omitempty"`
	// Apps are the described ones that it has, and AnyProgram means that it needs none.
	Apps       []string `json:"apps"`
	AnyProgram bool     `json:"any_program"`
}

// InviteRequest shapes an invite. The zero value suits a machine in one circle or none.
type InviteRequest struct {
	Circle   string
	Lifetime time.Duration
	// Address is an IP address, with or without a port, that is forwarded to this machine.
	Address string
}

// Invitation is an invite, and what its maker should know of it.
type Invitation struct {
	Code   string `json:"code"`
	Circle Circle `json:"circle"`
	// Expires is zero for an open circle's standing invite.
	Expires time.Time `json:"expires,omitzero"`
	Range   Range     `json:"range"`
	// Known are the ids of this machine's peers so far.
	Known []string `json:"-" cbor:"known"`
}

// Range is from how far away an invite can be expected to work.
type Range string

// The ranges.
const (
	ThisMachine Range = "machine"
	ThisNetwork Range = "network"
	// ThisNetworkSoFar means that the router may yet open a port, for later invites.
	ThisNetworkSoFar Range = "network so far"
	Anywhere         Range = "anywhere"
)

// Membership names a member as a user typed it. An empty Circle means all that it shares with this machine.
type Membership struct{ Member, Circle string }

// Nickname is a name for a member, which is given as a user typed it. An empty Name restores the member's own.
type Nickname struct{ Member, Name string }

// Removal is a membership that has ended.
type Removal struct {
	Member, Circle string
	// Told counts the other members that were online, and Untold those that will hear of it later.
	Told, Untold int
}

// Finding is the outcome of one of the doctor's checks.
type Finding struct {
	Subject string  `json:"subject"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	// Advice says what to do about it.
	Advice string `json:"advice,omitempty"`
}

// Verdict is how a check went.
type Verdict string

// The verdicts. A Note is a limit that the owner may well be content with.
const (
	Fine    Verdict = "ok"
	Note    Verdict = "note"
	Problem Verdict = "problem"
)
