package grammar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"unique"

	"zing/descriptors"
	"zing/descriptors/formula"
)

// rebuild makes the tree of a file that has base's fields around the given units.
// With no base, the fields come from the grammar alone.
func (g *Grammar) rebuild(ctx context.Context, base *Document, units body) (t *tree, err error) {
	if base == nil {
		t = newTree(ctx, g, nil, units.size)
		if t.root, err = t.create(g.root, nil); err != nil {
			return nil, err
		}
	} else {
		t = newTree(ctx, g, base.tree.source, base.size+units.size)
		t.root = base.tree.root.clone(nil)
	}
	t.body, t.runs = units, []run{units.whole()}
	if err := t.reindex(); err != nil {
		return nil, err
	}
	if err := t.divide(); err != nil {
		return nil, err
	}
	for _, edit := range g.edits {
		if err := t.apply(edit); err != nil {
			return nil, err
		}
	}
	if t.runs[len(t.runs)-1].node == nil {
		return nil, fmt.Errorf("the descriptor's edits leave no place for the last of %d runs of units", len(t.runs))
	}
	return t, nil
}

// clone copies what was read, but not where it lay.
func (n *node) clone(parent *node) *node {
	copied := &node{rule: n.rule, parent: parent, value: n.value, source: n.source, sourceSize: n.sourceSize}
	if n.rule.value == nil || n.virtual() {
		copied.known = knownValue
	}
	for _, child := range n.children {
		copied.children = append(copied.children, child.clone(copied))
	}
	return copied
}

// create makes a field from its rule, leaving out all that only reading could decide.
func (t *tree) create(r *rule, parent *node) (*node, error) {
	defer t.leave()
	if err := t.enter(); err != nil {
		return nil, err
	}
	if t.created++; t.created > maxNodes {
		return nil, errTooMany
	}
	n := &node{rule: r, parent: parent}
	if r.kind == kindText || r.kind == kindRecord {
		n.value = formula.Text(r.Is)
	}
	if r.fields == nil {
		return n, nil
	}
	for _, field := range *r.fields {
		if field.when != nil || field.repeat != nil || field.at != nil {
			continue
		}
		child, err := t.create(field, n)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
	}
	return n, nil
}

// reindex follows each change to the tree. It forgets all that was worked out from the old one.
func (t *tree) reindex() error {
	clear(t.named)
	for i := range t.runs {
		t.runs[i].node = nil
	}
	placed := 0
	t.root.walk(func(n *node) {
		t.steps++
		t.register(n)
		if n.known &= knownValue | updated; n.rule.value != nil && !n.virtual() && n.known&updated == 0 {
			n.known = 0
		}
		if n.rule.kind == kindUnits {
			if n.value.Int = int64(placed); placed < len(t.runs) {
				t.runs[placed].node = n
			}
			placed++
		}
	})
	if placed == 0 {
		return errors.New("the descriptor's edits leave no place for the units")
	}
	return t.Spend(1)
}

func (t *tree) apply(edit editRule) error {
	targets := []*node{t.root}
	if name := cmp.Or(edit.Delete, edit.Update, edit.After, edit.In); name != "" {
		targets = t.named[unique.Make(name)]
	}
	subjects := []*node{nil}
	if edit.Each != "" {
		subjects = slices.Clone(t.named[unique.Make(edit.Each)])
	}
	if edit.Insert != "" {
		// Each goes straight after its target, and so before those that came earlier.
		slices.Reverse(subjects)
	}
	// All are chosen before any is changed.
	var chosen []choice
	for _, n := range targets {
		for _, subject := range subjects {
			times, err := t.timesFor(edit, choice{n, subject})
			if err != nil {
				return err
			}
			if times > int64(maxNodes-len(chosen)) {
				return errTooMany
			}
			for range times {
				chosen = append(chosen, choice{n, subject})
			}
		}
	}
	if len(chosen) == 0 {
		return nil
	}
	for _, c := range chosen {
		if err := t.change(edit, c.target, c.subject); err != nil {
			return err
		}
	}
	return t.reindex()
}

// choice is a field that an edit acts on, and the field for which it does.
type choice struct{ target, subject *node }

func (t *tree) timesFor(edit editRule, c choice) (int64, error) {
	scope := &node{rule: &unread, parent: c.target, subject: c.subject}
	if err := t.Spend(1); err != nil {
		return 0, err
	}
	if holds, err := edit.where.Holds(t.in(scope)); !holds {
		return 0, err
	}
	if edit.times == nil {
		return 1, nil
	}
	return edit.times.Int(t.in(scope))
}

func (t *tree) change(edit editRule, n, subject *node) (err error) {
	if edit.Update != "" {
		if !n.rule.hasValue() {
			return fmt.Errorf("%s has no value to update", edit.Update)
		}
		n.value, err = edit.to.Value(t.in(n))
		n.known = knownValue | updated
		return err
	}
	group, place := n, len(n.children)
	if edit.Create == "" {
		group, place = n.parent, slices.Index(n.parent.children, n)
	}
	if err := t.Spend(len(group.children) / 8); err != nil {
		return err
	}
	if edit.Delete != "" {
		group.children = slices.Delete(group.children, place, place+1)
		return nil
	}
	if group.rule.kind != kindGroup {
		return fmt.Errorf("%s is no group, so nothing can be created in it", edit.In)
	}
	name := cmp.Or(edit.Insert, edit.Create)
	made, err := t.create(&rule{Field: descriptors.Field{Name: name}, name: unique.Make(name), fields: t.grammar.types[name]}, group)
	if err == nil {
		made.subject = subject
		group.children = slices.Insert(group.children, min(place+1, len(group.children)), made)
	}
	return err
}
