package network

import (
	"io"
	"net"
	"sync"
	"testing"
	"time"
)

// distant delays the first packet, which is the ping by which the multiplexer learns the round trip.
type distant struct {
	net.Conn
	first sync.Once
}

func (d *distant) Write(p []byte) (int, error) {
	d.first.Do(func() { time.Sleep(100 * time.Millisecond) })
	return d.Conn.Write(p)
}

func TestALongTransferOverADistantLinkNeverStalls(t *testing.T) {
	const size = 40 << 20
	near, far := net.Pipe()
	sender, err := multiplexer().NewConn(near, false, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer sender.Close()
	receiver, err := multiplexer().NewConn(&distant{Conn: far}, true, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer receiver.Close()
	out, err := sender.OpenStream(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	// A failure here shows as bytes that don't arrive.
	go func() { _, _ = out.Write(make([]byte, size)) }()
	in, err := receiver.AcceptStream()
	if err == nil {
		err = in.SetReadDeadline(time.Now().Add(time.Minute))
	}
	if err != nil {
		t.Fatal(err)
	}
	if n, err := io.ReadFull(in, make([]byte, size)); err != nil {
		t.Fatalf("%d of %d bytes arrived: %v", n, size, err)
	}
}
