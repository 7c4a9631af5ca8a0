package network

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	p2p "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
)

// timelessCertificate is valid by any clock. It only carries the machine's key, which the circle's records vouch for.
func timelessCertificate() libp2ptls.IdentityOption {
	return libp2ptls.WithCertTemplate(&x509.Certificate{
		Subject:   pkix.Name{SerialNumber: rand.Text()},
		NotBefore: time.Date(1950, time.January, 1, 0, 0, 0, 0, time.UTC),
		NotAfter:  time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC),
	})
}

// tlsTransport is libp2p's TLS over TCP with that certificate, which libp2ptls.New has no option for.
type tlsTransport struct {
	self     peer.ID
	identity *libp2ptls.Identity
}

func (tlsTransport) ID() protocol.ID { return libp2ptls.ID }

func (t tlsTransport) SecureInbound(ctx context.Context, conn net.Conn, remote peer.ID) (sec.SecureConn, error) {
	return t.handshake(ctx, conn, remote, tls.Server)
}

func (t tlsTransport) SecureOutbound(ctx context.Context, conn net.Conn, remote peer.ID) (sec.SecureConn, error) {
	return t.handshake(ctx, conn, remote, tls.Client)
}

// handshake leaves the check of the peer's certificate, and of its id unless remote is empty, to the identity's config.
func (t tlsTransport) handshake(ctx context.Context, conn net.Conn, remote peer.ID, side func(net.Conn, *tls.Config) *tls.Conn) (sec.SecureConn, error) {
	config, verified := t.identity.ConfigForPeer(remote)
	// Naming the multiplexer here saves a round trip.
	config.NextProtos = append([]string{yamux.ID}, config.NextProtos...)
	socket := &batchedConn{Conn: conn, in: bufio.NewReaderSize(conn, batchSize)}
	secure := &tlsConn{Conn: side(socket, config), socket: socket, self: t.self}
	err := secure.HandshakeContext(ctx)
	select {
	case secure.key = <-verified:
	default:
	}
	if err == nil && secure.key == nil {
		err = errors.New("the peer showed no key")
	}
	if err == nil {
		secure.remote, err = peer.IDFromPublicKey(secure.key)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return secure, nil
}

type tlsConn struct {
	*tls.Conn
	socket       *batchedConn
	self, remote peer.ID
	key          crypto.PubKey
}

func (c *tlsConn) LocalPeer() peer.ID             { return c.self }
func (c *tlsConn) RemotePeer() peer.ID            { return c.remote }
func (c *tlsConn) RemotePublicKey() crypto.PubKey { return c.key }

func (c *tlsConn) ConnState() p2p.ConnectionState {
	if c.ConnectionState().NegotiatedProtocol != yamux.ID {
		return p2p.ConnectionState{}
	}
	return p2p.ConnectionState{StreamMultiplexer: yamux.ID, UsedEarlyMuxerNegotiation: true}
}

func (c *tlsConn) Write(p []byte) (int, error) {
	c.socket.hold()
	n, err := c.Conn.Write(p)
	if flushErr := c.socket.flush(); err == nil && flushErr != nil {
		return 0, flushErr
	}
	return n, err
}

// batchSize holds one of yamux's frames.
const batchSize = 66 << 10

// batchedConn moves several TLS records in one system call. crypto/tls makes one for each 16 KiB.
type batchedConn struct {
	net.Conn
	in *bufio.Reader

	mu      sync.Mutex
	holding bool
	held    []byte
}

func (c *batchedConn) Read(p []byte) (int, error) { return c.in.Read(p) }

func (c *batchedConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.holding {
		return c.Conn.Write(p)
	}
	c.held = append(c.held, p...)
	return len(p), nil
}

func (c *batchedConn) hold() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.holding = true
}

func (c *batchedConn) flush() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := c.Conn.Write(c.held)
	c.holding, c.held = false, c.held[:0]
	return err
}
