package descriptors

import (
	"errors"
	"fmt"
	"slices"

	"zing/descriptors/expression"
)

// Check goes further than Load. It finds what would otherwise show only when a command reaches
// it: a name that nothing defines, a format that is missing, and a clash with another descriptor.
func (l *Library) Check(source *Source) error {
	descriptor, err := source.Load()
	if err != nil {
		return err
	}
	if !source.Shipped {
		if err := l.checkConflicts(source); err != nil {
			return err
		}
	}
	if descriptor.App == nil {
		return nil
	}
	known := slices.Concat(givenNames, descriptor.App.ownNames())
	// Load has succeeded, so the tree is there.
	root, _ := source.tree()
	if err := errors.Join(findUnknownName(root, known), l.checkFormats(source)); err != nil {
		return inFile(source.File, err)
	}
	return nil
}

func (l *Library) checkConflicts(source *Source) error {
	_, err := l.Find(source.Kind(), source.Name())
	for _, handled := range source.Handles() {
		if err == nil {
			_, err = l.find(source.Kind(), handled, func(h heading) bool { return slices.Contains(h.Handles, handled) })
		}
	}
	return err
}

func findUnknownName(n *node, known []string) error {
	if n.names != nil {
		for _, name := range n.names() {
			if !slices.Contains(known, name) {
				return errorAt(n.line, "unknown name %q%s", name, expression.Suggest(name, known))
			}
		}
	}
	for _, child := range n.children {
		// A form has names of its own.
		if child.key == "form" {
			continue
		}
		known := known
		if child.key == "finished" {
			known = slices.Concat(known, []string{"sofar"})
		}
		if err := findUnknownName(child, known); err != nil {
			return err
		}
	}
	return nil
}

func (l *Library) checkFormats(source *Source) error {
	for _, named := range source.formatNodes() {
		if _, err := l.Format(named.text); err != nil {
			return &Error{Line: named.line, Cause: fmt.Errorf("%w; `zing descriptors list` shows the formats", err)}
		}
	}
	return nil
}

// Formats names the format descriptors that an app cuts or merges by.
func (s *Source) Formats() (names []string) {
	for _, named := range s.formatNodes() {
		names = append(names, named.text)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *Source) formatNodes() []*node {
	if descriptor, err := s.Load(); err != nil || descriptor.App == nil {
		return nil
	}
	root, _ := s.tree()
	if split := root.child("app").child("split"); split != nil {
		return findFormats(split)
	}
	return nil
}

// findFormats looks under an app's ways to split, where every key "format" names one.
func findFormats(n *node) (found []*node) {
	for _, child := range n.children {
		if child.key == "format" {
			found = append(found, child)
		} else if child.key != "env" {
			found = append(found, findFormats(child)...)
		}
	}
	return found
}
