package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Check tries a box in a new folder under dir. It returns the mode that works here, or why none does.
func Check(ctx context.Context, dir string) (mode string, err error) {
	folder, err := os.MkdirTemp(dir, "check")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, RemoveAll(folder)) }()
	work, private := filepath.Join(folder, "work"), filepath.Join(folder, "private")
	if err := errors.Join(os.Mkdir(work, 0o700), os.WriteFile(private, nil, 0o600)); err != nil {
		return "", err
	}
	box, err := Start(ctx, Config{Work: work, Hide: []string{folder}})
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, box.Close()) }()
	const script = `true >own && ! true <"$0" && ! true >>"$0" && ! chmod 644 "$0"`
	exit, err := box.Run(ctx, Command{Path: "/bin/sh", Argv: []string{"sh", "-c", script, private}})
	if err != nil {
		return "", err
	}
	if exit.Code != 0 {
		return "", fmt.Errorf("the sandbox (%s) failed its self-test with exit code %d", box.setup.Kind.Mode, exit.Code)
	}
	return box.setup.Kind.Mode, nil
}
