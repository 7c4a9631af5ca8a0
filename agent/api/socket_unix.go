//go:build unix

package api

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

// Listen opens the socket for its owner alone. The caller holds the home's lock, so a socket that is there is stale.
func Listen(socket string) (net.Listener, error) {
	if err := os.Remove(socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := atSocket(socket, func(address string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: address})
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // The address may have been a shortcut that is gone by now.
	if err := os.Chmod(socket, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func dial(ctx context.Context, socket string) (net.Conn, error) {
	return atSocket(socket, func(address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", address)
	})
}

// atSocket gives use an address for socket. An address holds about 100 bytes, and a home can be deeper than that.
func atSocket[T any](socket string, use func(address string) (T, error)) (T, error) {
	const maxAddress = 100
	if len(socket) <= maxAddress {
		return use(socket)
	}
	dir, release, err := shortcut(filepath.Dir(socket))
	if err != nil {
		var none T
		return none, err
	}
	defer release()
	return use(filepath.Join(dir, filepath.Base(socket)))
}
