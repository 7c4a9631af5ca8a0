package network

import (
	"errors"
	"net"
	"testing"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
)

func newTLSTransport(t *testing.T) tlsTransport {
	key, _, errKey := crypto.GenerateEd25519Key(nil)
	self, errID := peer.IDFromPrivateKey(key)
	identity, err := libp2ptls.NewIdentity(key, timelessCertificate())
	if err = errors.Join(errKey, errID, err); err != nil {
		t.Fatal(err)
	}
	return tlsTransport{self, identity}
}

func TestTLSRefusesAnotherMachineThanWasDialled(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	server, served := newTLSTransport(t), make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			_, err = server.SecureInbound(t.Context(), conn, "")
		}
		served <- err
	}()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	_, err = newTLSTransport(t).SecureOutbound(t.Context(), conn, newTLSTransport(t).self)
	if _, mismatch := errors.AsType[sec.ErrPeerIDMismatch](err); !mismatch || <-served == nil {
		t.Errorf("got %v", err)
	}
}
