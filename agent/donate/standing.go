package donate

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/lease"
	"zing/agent/network"
	"zing/agent/wire"
)

func (d *Donor) answerStanding(stream network.Stream) {
	defer stream.Close()
	_ = stream.SetDeadline(time.Now().Add(lease.LostAfter)) // Without one, the connection's end still ends it.
	if request, err := wire.Read[lease.Request](stream, lease.MaxStanding); err == nil {
		_ = wire.Write(stream, d.standing(stream.Conn().RemotePeer(), request)) // The asker takes silence for an answer.
	}
}

// standing goes through the steps of admit that cost nothing.
func (d *Donor) standing(from peer.ID, request lease.Request) (standing lease.Standing) {
	guest, err := d.guest(from, request)
	if err != nil {
		return lease.Standing{Why: err.Error()}
	}
	offers, library := d.offers(), d.Library.Now()
	for _, app := range library.Apps() {
		if slices.ContainsFunc(app.Programs, func(name string) bool {
			return slices.Contains(offers, lease.Request{App: app.Name, Program: name}.Key())
		}) {
			standing.Apps = append(standing.Apps, app.Name)
		}
	}
	noView := d.whyNoView(request)
	standing.AnyProgram = noView == nil && len(offers) > 0
	var lacks error
	switch {
	case noView == nil:
	case request.Program != "":
		_, lacks = d.resolve(library, request, os.Environ(), false)
	case len(offers) == 0:
		lacks = errors.New("it has none of the described apps")
	}
	if lacks != nil && !errors.Is(noView, errors.ErrUnsupported) {
		lacks = fmt.Errorf("%w; %w", lacks, noView)
	}
	if _, err := d.Confinement(); err != nil {
		lacks = errors.New("no sandbox works there; `zing doctor` there says what to do")
	}
	if err := cmp.Or(d.Owner.Consider(guest), lacks); err != nil {
		standing.Why = err.Error()
	}
	return standing
}
