package timed

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"zing/descriptors"
	"zing/descriptors/expression"
	"zing/formats/timeline"
	"zing/gridlet"
)

// step is one operation on frames, and the rule that allows it.
type step struct {
	rule   descriptors.StepRule
	groups map[string]string
}

// stageSteps finds each step's rule, and returns the steps with their files under neutral names.
func (j *Job) stageSteps(scope expression.Scope) ([]string, error) {
	e, rules := evaluator{scope: scope}, j.Timeline.Steps.Rules
	texts := e.strings(j.Timeline.Steps.List)
	for i, text := range texts {
		fits := slices.IndexFunc(rules, func(rule descriptors.StepRule) bool {
			return rule.Match.Whole().Compiled().MatchString(text) && (rule.Unless == "" || !rule.Unless.Compiled().MatchString(text))
		})
		if fits < 0 {
			return nil, fmt.Errorf("the step %.80q is not known to be safe in pieces", text)
		}
		pattern := rules[fits].Match.Whole().Compiled()
		j.steps = append(j.steps, step{rules[fits], namedGroups(pattern, text)})
		at := pattern.FindStringSubmatchIndex(text)
		// Going backwards keeps the places of the earlier groups.
		for group, name := range slices.Backward(pattern.SubexpNames()) {
			if from, to := at[2*group], at[2*group+1]; from >= 0 && (name == descriptors.StepFile || name == descriptors.StepFolder) {
				staged, err := j.stage(scope, text[from:to], name == descriptors.StepFolder)
				if err != nil {
					return nil, err
				}
				texts[i] = texts[i][:from] + staged + texts[i][to:]
			}
		}
	}
	j.stepTexts = texts
	return texts, e.err
}

// stage makes a file that a step names, or the files in a folder, travel with the job.
func (j *Job) stage(scope expression.Scope, text string, folder bool) (name string, err error) {
	from, err := j.Timeline.Steps.Path.String(scope.With(expression.Scope{"text": text}))
	if err != nil {
		return "", err
	}
	from = j.absolute(from)
	name = fmt.Sprintf("side%d", len(j.sideFiles))
	if !folder {
		name += plainExtension(from)
		if !j.addSideFile(name, from) {
			return "", fmt.Errorf("%s is not a file that can be read", text)
		}
		return name, nil
	}
	entries, err := os.ReadDir(from)
	for i, entry := range entries {
		j.addSideFile(path.Join(name, fmt.Sprint(i, plainExtension(entry.Name()))), filepath.Join(from, entry.Name()))
	}
	return name, err
}

func (j *Job) addSideFile(name, from string) bool {
	info, err := os.Stat(from)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	j.sideFiles = append(j.sideFiles, gridlet.Shared{Name: name, Path: from})
	return true
}

func plainExtension(name string) string {
	return expression.Regex(`\.[A-Za-z0-9]{1,8}$`).Compiled().FindString(name)
}

func (j *Job) applySteps(clip *timeline.Clip) (_ *timeline.Clip, err error) {
	for _, s := range j.steps {
		e := evaluator{scope: j.Scope.With(expression.Scope{"step": s.groups, "rate": clip.Rate.Float()})}
		clip = clip.Neighbours(max(e.int(s.rule.Before), 0), max(e.int(s.rule.After), 0))
		if s.rule.Subdivide > 1 {
			clip = clip.Subdivide(s.rule.Subdivide)
		}
		if e.bool(s.rule.Fields) {
			clip, err = clip.Fields()
		}
		if err == nil && s.rule.Rate != "" {
			clip, err = clip.Resample(e.ratio(s.rule.Rate))
		}
		if e.err != nil {
			return nil, e.err
		}
		if err != nil {
			return nil, fmt.Errorf("the output can't be made in pieces: %w", err)
		}
	}
	return clip, nil
}
