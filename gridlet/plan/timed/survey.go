package timed

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"zing/descriptors"
	"zing/descriptors/expression"
	"zing/formats/timeline"
	"zing/gridlet"
)

const (
	// foundFolder is where pieces find the files that a survey named.
	foundFolder = "found"
	// maxLinked bounds the links that are followed out of the folders that a survey reads.
	maxLinked = 4096
)

// findings is what the steps take from this machine.
type findings struct {
	lines map[string][]map[string]string
	// choices holds, for each subject, what was chosen for it, in order and once each.
	choices map[string][]string
	// staged gives each file that travels its name.
	staged map[string]string
	// texts are sent with each piece.
	texts []gridlet.Input
}

// survey runs the steps that read this machine over the whole clip, so that pieces can be given what they found.
func (j *Job) survey(ctx context.Context, clip *timeline.Clip) error {
	survey := j.Timeline.Survey
	if survey == nil {
		return nil
	}
	e := evaluator{scope: j.Scope.With(expression.Scope{
		"steps": j.stepTexts,
		"clip":  map[string]any{"start": clip.Tick.Seconds(clip.At(0)), "end": clip.Tick.Seconds(clip.At(clip.Len()))},
	})}
	if !e.bool(survey.When) {
		return e.err
	}
	run := gridlet.Run{Dir: filepath.Join(j.Site.Scratch, "survey"), Read: withLinked(e.strings(survey.Read))}
	for _, variable := range j.Site.Env {
		if name, _, _ := strings.Cut(variable, "="); slices.Contains(survey.Env, name) {
			run.Env = append(run.Env, variable)
		}
	}
	if err := cmp.Or(e.err, os.Mkdir(run.Dir, 0o700)); err != nil {
		return err
	}
	j.found = &findings{lines: map[string][]map[string]string{}, choices: map[string][]string{}, staged: map[string]string{}}
	files := slices.Clone(j.sideFiles)
	err := pipe(func(w io.Writer) error {
		run.Stderr = w
		return j.run(ctx, survey.Run, e.scope, run, files...)
	}, j.readSurvey)
	if err != nil {
		return fmt.Errorf("what the steps read from this machine can't be found out: %w", err)
	}
	e.scope["survey"] = j.found.lines
	for _, file := range survey.Files {
		text := e.expand(file.Value)
		j.found.texts = append(j.found.texts, gridlet.Input{Name: file.Name, Write: func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return err
		}})
	}
	return cmp.Or(e.err, refuse(survey.Whole, e.scope))
}

func (j *Job) readSurvey(r io.Reader) error {
	survey, found, lines := j.Timeline.Survey, j.found, bufio.NewScanner(r)
	for _, entry := range survey.Lines {
		found.lines[entry.Name] = nil
	}
	for lines.Buffer(nil, maxLine); lines.Scan(); {
		line := lines.Text()
		for _, entry := range survey.Lines {
			groups := namedGroups(entry.Value.Compiled(), line)
			if file := groups[descriptors.StepFile]; file != "" {
				name, err := j.stageFound(file)
				if err != nil {
					return err
				}
				// From here on, the line is as a piece will print it.
				groups[descriptors.StepFile], line = name, strings.Replace(line, file, name, 1)
			}
			matches := found.lines[entry.Name]
			if groups != nil && !slices.ContainsFunc(matches, func(earlier map[string]string) bool { return maps.Equal(earlier, groups) }) {
				found.lines[entry.Name] = append(matches, groups)
			}
			if len(matches) >= maxMatches || len(found.choices) > maxMatches {
				return fmt.Errorf("they make more than %d choices", maxMatches)
			}
		}
		noteChoices(found.choices, survey.Hold, line)
	}
	return lines.Err()
}

func (j *Job) stageFound(file string) (string, error) {
	name, known := j.found.staged[file]
	if !known {
		name = path.Join(foundFolder, fmt.Sprint(len(j.found.staged), plainExtension(file)))
		if !filepath.IsAbs(file) || !j.addSideFile(name, file) {
			return "", fmt.Errorf("%.200q is not a file that can be read", file)
		}
		j.found.staged[file] = name
	}
	return name, nil
}

// noteChoices adds what a line says was chosen, and returns the subjects that have a new choice.
func noteChoices(choices map[string][]string, patterns []descriptors.Regex, line string) (subjects []string) {
	for _, pattern := range patterns {
		if match := pattern.Compiled().FindStringSubmatch(line); match != nil && !slices.Contains(choices[match[1]], match[2]) {
			choices[match[1]] = append(choices[match[1]], match[2])
			subjects = append(subjects, match[1])
		}
	}
	return subjects
}

// hold checks one line of a piece, given its choices so far. They must be the first of those that the survey made.
func (j *Job) hold(choices map[string][]string, line []byte) error {
	if j.found == nil {
		return nil
	}
	for _, subject := range noteChoices(choices, j.Timeline.Survey.Hold, string(line)) {
		theirs, ours := choices[subject], j.found.choices[subject]
		if !slices.Equal(theirs, ours[:min(len(theirs), len(ours))]) {
			return fmt.Errorf("for %.80q it used %.80q, where the plain command would use %.80q", subject, theirs, ours)
		}
	}
	return nil
}

// withLinked adds the links in some folders, which would otherwise lead out of a sandbox.
func withLinked(paths []string) []string {
	seen := map[string]bool{}
	for i := 0; i < len(paths); i++ {
		real, err := filepath.EvalSymlinks(paths[i])
		if err != nil || seen[real] || !filepath.IsAbs(real) {
			continue
		}
		seen[real] = true
		// What can't be listed here can't be read by the plain command either.
		_ = filepath.WalkDir(real, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type()&fs.ModeSymlink != 0 && len(paths) < maxLinked {
				paths = append(paths, name)
			}
			return nil
		})
	}
	return paths
}
