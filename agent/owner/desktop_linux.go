package owner

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/screensaver"
	"github.com/jezek/xgb/xproto"
)

// idleSource tells the time since the last input on one display.
type idleSource interface {
	idle(ctx context.Context) (time.Duration, error)
	close()
	name() string
}

// desktop asks the agent's own display at every call, and the slower buses now and then.
type desktop struct {
	buses   buses
	display idleSource
	// What the buses said at slowAt.
	others presence
	slowAt time.Time
}

func (d *desktop) read(ctx context.Context) presence {
	idle, err := d.ownIdle(ctx)
	answered := d.display != nil
	if !answered || time.Since(d.slowAt) >= slowInterval/2 {
		d.others, d.slowAt = d.buses.seats(ctx, answered), time.Now()
		d.others.inhibited = d.buses.inhibited(ctx)
	}
	p := d.others
	if answered {
		p.idle, p.display = min(p.idle, idle), d.display.name()
	} else if err != nil && p.idle == forever {
		return presence{unknown: true}
	}
	return p
}

// ownIdle leaves d.display nil if there is no display or, with an error, if it doesn't answer.
func (d *desktop) ownIdle(ctx context.Context) (idle time.Duration, err error) {
	if d.display == nil {
		if d.display, err = d.connect(ctx); d.display == nil {
			return 0, err
		}
	}
	if idle, err = d.display.idle(ctx); err != nil {
		d.display.close()
		d.display = nil
	}
	return idle, err
}

func (d *desktop) connect(ctx context.Context) (idleSource, error) {
	found, own := d.buses.findSession(ctx)
	display, err := d.dial(ctx, found)
	if !own && ctx.Err() == nil {
		err = nil // The manager may still have the variables of a desktop that has ended. logind tells if one is there.
	}
	return display, err
}

func (d *desktop) dial(ctx context.Context, found session) (idleSource, error) {
	switch {
	case found.onWayland(): // X11 there sees only the input to old programs.
		gnome := mutter{&d.buses}
		if _, err := gnome.idle(ctx); err == nil {
			return gnome, nil
		}
		return dialWayland(ctx, found)
	case found.onX11():
		return dialX11(found)
	}
	return nil, nil
}

func (d *desktop) close() {
	if d.display != nil {
		d.display.close()
	}
	d.buses.close()
}

type x11 struct {
	conn *xgb.Conn
	root xproto.Drawable
}

func dialX11(found session) (idleSource, error) {
	// xgb looks for the cookie only there.
	if cookies := found["XAUTHORITY"]; cookies != os.Getenv("XAUTHORITY") {
		if err := os.Setenv("XAUTHORITY", cookies); err != nil {
			return nil, err
		}
	}
	xgb.Logger.SetOutput(io.Discard)
	conn, err := xgb.NewConnDisplay(found["DISPLAY"])
	if err != nil {
		return nil, err
	}
	screens := xproto.Setup(conn).Roots
	if err := screensaver.Init(conn); err != nil || len(screens) == 0 {
		conn.Close()
		return nil, errors.New("the X server doesn't tell idle times")
	}
	return x11{conn, xproto.Drawable(screens[0].Root)}, nil
}

func (x x11) idle(context.Context) (time.Duration, error) {
	info, err := screensaver.QueryInfo(x.conn, x.root).Reply()
	if err != nil || info == nil {
		return 0, errors.Join(errors.New("the X server is gone"), err)
	}
	return time.Duration(info.MsSinceUserInput) * time.Millisecond, nil
}

func (x11) name() string { return "X11" }

func (x x11) close() { x.conn.Close() }
