package owner

import (
	"context"
	"errors"
	"math"
	"time"
)

// forever is the idle time of a machine with no display.
const forever = time.Duration(math.MaxInt64)

// presence is what the desktop says of its user. The zero value means that they are there.
type presence struct {
	idle time.Duration
	// inhibited means that something, such as a film, keeps the screen awake.
	inhibited bool
	// unknown means that there is a display, and that it can't be asked.
	unknown bool
	// display names the agent's own display, if that answered.
	display string
}

// desktopWatcher reads the desktop on a goroutine of its own, because a display that hangs
// blocks its clients for as long as it likes.
type desktopWatcher struct {
	requests chan struct{}
	readings chan presence
}

func newDesktopWatcher(ctx context.Context) desktopWatcher {
	w := desktopWatcher{make(chan struct{}), make(chan presence)}
	go func() {
		var d desktop
		defer d.close()
		for {
			select {
			case <-ctx.Done():
				return
			case <-w.requests:
				asking, cancel := context.WithTimeout(ctx, desktopTimeout)
				reading := d.read(asking)
				cancel()
				select {
				case w.readings <- reading:
				case <-ctx.Done():
				}
			}
		}
	}()
	return w
}

func (w desktopWatcher) read(ctx context.Context) presence {
	ctx, cancel := context.WithTimeout(ctx, desktopTimeout)
	defer cancel()
	for asked := false; ; {
		requests := w.requests
		if asked {
			requests = nil
		}
		select {
		case requests <- struct{}{}:
			asked = true
		case reading := <-w.readings:
			if asked { // Otherwise it is the late answer to an earlier request.
				return reading
			}
		case <-ctx.Done():
			return presence{unknown: true}
		}
	}
}

// IdleDetection names the way in which input is sensed here, or says why it can't be.
func (*Owner) IdleDetection(ctx context.Context) (how string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	switch p := newDesktopWatcher(ctx).read(ctx); {
	case p.unknown:
		return "", errors.New("there is a display, but the system doesn't say whether it is in use")
	case p.display != "":
		return p.display, nil
	case p.idle != forever:
		return "logind", nil
	}
	return "no display", nil
}
