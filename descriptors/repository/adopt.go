package repository

import (
	"fmt"

	"zing/descriptors"
)

// ReviewFile shows what InstallFile would do, and fails if that would.
func (s *Store) ReviewFile(source *descriptors.Source) (Review, error) {
	return transact(s, func(tx *transaction) (Review, error) {
		c, err := tx.fileCandidate(source)
		if err != nil {
			return Review{}, err
		}
		descriptor, _ := source.Load() // fileCandidate has loaded it.
		review := Review{Entry: c.Entry, Changes: c.changes()}
		review.Commands, review.Presets = descriptor.Commands()
		return review, nil
	})
}

// InstallFile copies a descriptor and its scripts to the user's folder, where it counts as the user's own work.
func (s *Store) InstallFile(source *descriptors.Source, replace bool) error {
	_, err := transact(s, func(tx *transaction) (none struct{}, err error) {
		switch c, err := tx.fileCandidate(source); {
		case err != nil || c.State != Available:
			return none, err
		case c.Replaces != "" && !replace:
			return none, fmt.Errorf("%s would replace %s; add --replace if you want that", c.Name, c.Replaces)
		default:
			return none, tx.write(c)
		}
	})
	return err
}

func (tx *transaction) fileCandidate(source *descriptors.Source) (*candidate, error) {
	descriptor, err := source.Load()
	if err != nil {
		return nil, err
	}
	c := &candidate{source: source, current: findByName(tx.own(), source.Kind(), source.Name())}
	c.shadowed, _ = source.Rival()
	c.Entry = Entry{
		Name: source.Name(), Kind: source.Kind(), Summary: source.Summary(), Handles: source.Handles(), Hash: source.Hash(),
		From: source.File, State: Available,
	}
	if about := descriptor.About; about != nil {
		c.Author, c.Licence, c.Version, c.Covers = about.Author, about.Licence, string(about.Version), about.Covers
	}
	switch {
	case c.current != nil && c.current.Hash() == c.Hash:
		c.State = Installed
		return c, nil
	case c.current != nil:
		c.Replaces = c.current.File
	case c.shadowed != nil:
		c.Replaces = "the shipped descriptor of " + newlyShadowed(source, nil)
	}
	if _, err := tx.check(tx.Library, c); err != nil {
		return nil, err
	}
	return c, tx.checkScripts(c)
}
