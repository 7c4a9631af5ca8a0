package vet

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/invoke"
)

// Probe runs the app's known-answer test in scratch. Pieces from machines with equal fingerprints may be mixed.
func Probe(ctx context.Context, app *descriptors.App, program string, runner gridlet.Runner, scratch string) (fingerprint string, err error) {
	dir, err := os.MkdirTemp(scratch, "probe")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	if err := WriteFiles(root, app.Probe.Files); err != nil {
		return "", err
	}
	answer := sha256.New()
	for i := range app.Probe.Steps {
		parts, err := probeStep(ctx, app, &app.Probe.Steps[i], program, runner, root)
		if err != nil {
			return "", fmt.Errorf("the probe of %s failed: %w", program, err)
		}
		fmt.Fprintf(answer, "%q\n", parts)
	}
	return hex.EncodeToString(answer.Sum(nil)[:8]), nil
}

func probeStep(ctx context.Context, app *descriptors.App, step *descriptors.ProbeStep, program string, runner gridlet.Runner, root *os.Root) (answer [][]byte, err error) {
	if applies, err := step.When.Holds(descriptors.Scope{"program": program}); !applies {
		return nil, err
	}
	command, err := invoke.Standalone(app, program, &step.Command, nil)
	if err != nil {
		return nil, err
	}
	stdout, stderr, err := invoke.Capture(ctx, runner, command, root.Name(), nil)
	if err != nil {
		return nil, err
	}
	both := slices.Concat(stdout, stderr)
	for _, expect := range step.Expect {
		matches := expect.Compiled().FindAll(both, -1)
		if matches == nil {
			return nil, fmt.Errorf("%s printed nothing that matches %q", command.Argv[0], expect)
		}
		answer = append(answer, matches...)
	}
	for _, name := range step.Answer {
		content, err := root.ReadFile(name)
		if err != nil {
			return nil, err
		}
		answer = append(answer, content)
	}
	return answer, nil
}

// WriteFiles makes the text files of a probe or an example.
func WriteFiles(root *os.Root, files descriptors.Named[string]) error {
	for _, file := range files {
		if err := root.MkdirAll(filepath.Dir(file.Name), 0o777); err != nil {
			return err
		}
		if err := root.WriteFile(file.Name, []byte(file.Value), 0o666); err != nil {
			return err
		}
	}
	return nil
}
