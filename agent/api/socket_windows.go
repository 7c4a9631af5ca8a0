package api

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"

	"github.com/Microsoft/go-winio"
	"golang.org/x/sys/windows"

	"zing/agent/home"
)

const pipePrefix = `\\.\pipe\zing-`

// Listen opens a named pipe for its owner alone, and writes the pipe's name in the file socket.
// All users share one set of pipe names, so the name is one that no other can have taken.
func Listen(socket string) (net.Listener, error) {
	user, err := home.User()
	if err != nil {
		return nil, err
	}
	const buffer = 64 << 10
	name := rand.Text()
	listener, err := winio.ListenPipe(pipePrefix+name, &winio.PipeConfig{
		SecurityDescriptor: fmt.Sprintf("O:%sD:P(A;;GA;;;%[1]s)", user), InputBufferSize: buffer, OutputBufferSize: buffer,
	})
	if err != nil {
		return nil, err
	}
	// The listener reserves the name with an instance that it never serves. Windows gives that to no client, but Wine does.
	if reserved, err := os.OpenFile(pipePrefix+name, os.O_RDWR, 0); err == nil {
		reserved.Close()
	}
	if err := os.WriteFile(socket, []byte(name), 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func dial(ctx context.Context, socket string) (net.Conn, error) {
	name, err := os.ReadFile(socket)
	if err != nil {
		return nil, err
	}
	conn, err := winio.DialPipeContext(ctx, pipePrefix+string(name))
	if err != nil {
		return nil, err
	}
	if err := checkOwner(windows.Handle(conn.(interface{ Fd() uintptr }).Fd())); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// checkOwner keeps a job from another user, who may have taken the name of a crashed agent's pipe.
func checkOwner(pipe windows.Handle) error {
	user, err := home.User()
	if err != nil {
		return err
	}
	security, err := windows.GetSecurityInfo(pipe, windows.SE_KERNEL_OBJECT, windows.OWNER_SECURITY_INFORMATION)
	if err != nil {
		return err
	}
	owner, _, err := security.Owner()
	if err == nil && (owner == nil || !owner.Equals(user)) {
		return fs.ErrPermission
	}
	return err
}
