package timed

import (
	"bufio"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"zing/descriptors"
	"zing/descriptors/expression"
	"zing/formats/timeline"
	"zing/gridlet"
)

const (
	signatureSize = 512
	// maxMatches bounds the lines that are kept for each pattern of a trial.
	maxMatches = 1024
	maxLine    = 1 << 20
)

// containerOf finds a file's format by its content, since a video's name says little.
func (j *Job) containerOf(path string) (*descriptors.Format, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("can't be read: %w", err)
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, signatureSize))
	if err != nil {
		return nil, fmt.Errorf("can't be read: %w", err)
	}
	for _, name := range j.Timeline.Containers {
		format, err := j.Library.Format(name)
		if err != nil {
			return nil, fmt.Errorf("can't be read: %w", err)
		}
		if format.Timeline != nil && format.Timeline.Signature.Compiled().MatchString(hex.EncodeToString(start)) {
			return format, nil
		}
	}
	return nil, fmt.Errorf("is in none of the formats that split (%s)", strings.Join(j.Timeline.Containers, ", "))
}

func (j *Job) indexSource(ctx context.Context) (index *timeline.Index, err error) {
	source := j.Inputs[0]
	if j.source, err = j.containerOf(source.Path); err != nil {
		return nil, fmt.Errorf("%s %w", filepath.Base(source.Path), err)
	}
	return j.index(ctx, j.source, source)
}

func (j *Job) index(ctx context.Context, format *descriptors.Format, file gridlet.Shared) (index *timeline.Index, err error) {
	folder, err := os.MkdirTemp(j.Site.Scratch, "index")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	err = pipe(func(w io.Writer) error {
		return j.run(ctx, format.Timeline.Index, expression.Scope{"input": file.Name}, gridlet.Run{Dir: folder, Stdout: w}, file)
	}, func(r io.Reader) (err error) {
		index, err = timeline.ReadIndex(r)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s can't be indexed: %w", filepath.Base(file.Path), err)
	}
	return index, nil
}

func (j *Job) trialFolder() string { return filepath.Join(j.Site.Scratch, "trial") }

// runTrial returns, for each of the trial's patterns, the named groups of the lines that match it.
func (j *Job) runTrial(ctx context.Context, scope expression.Scope) (any, error) {
	trial, found := j.Timeline.Trial, map[string][]map[string]string{}
	steps, err := j.stageSteps(scope)
	if err != nil {
		return nil, err
	}
	if err := j.findFirstPass(scope); err != nil {
		return nil, err
	}
	scope["steps"] = steps
	err = pipe(func(w io.Writer) error {
		return j.run(ctx, trial.Run, scope, gridlet.Run{Dir: j.trialFolder(), Stderr: w}, j.files()...)
	}, func(r io.Reader) error {
		lines := bufio.NewScanner(r)
		for lines.Buffer(nil, maxLine); lines.Scan(); {
			for _, entry := range trial.Lines {
				if matches := found[entry.Name]; len(matches) < maxMatches {
					if groups := namedGroups(entry.Value.Compiled(), lines.Text()); groups != nil {
						matches = append(matches, groups)
					}
					found[entry.Name] = matches
				}
			}
		}
		return lines.Err()
	})
	if _, failed := errors.AsType[exitError](err); failed {
		return nil, ErrTrial
	}
	return found, err
}

// namedGroups is nil if text doesn't match. Of groups that share a name, the one that matched counts.
func namedGroups(pattern *regexp.Regexp, text string) map[string]string {
	match := pattern.FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	groups := map[string]string{}
	for i, name := range pattern.SubexpNames() {
		if name != "" {
			groups[name] = cmp.Or(groups[name], match[i])
		}
	}
	return groups
}
