package repository

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"zing/descriptors"
)

// Limits on what the members of a circle can have a machine keep.
const (
	maxOffersEach = 64
	maxOffers     = 1024
)

// Publication is a descriptor and its formats, whose signature the caller has checked.
type Publication struct {
	Signer, CID string
	// Files has the descriptor first.
	Files []File
	// Signed is the signed envelope.
	Signed []byte
}

// FilesToPublish returns one of the user's descriptors, then the formats that others would lack.
func (s *Store) FilesToPublish(name string) ([]File, error) {
	source, err := s.Library.Find(descriptors.KindApp, name)
	if errors.Is(err, descriptors.ErrNotFound) {
		source, err = s.Library.Find(descriptors.KindFormat, name)
	}
	switch {
	case errors.Is(err, descriptors.ErrNotFound):
		return nil, fmt.Errorf("no descriptor is called %q; give the name of its file", name)
	case err != nil:
		return nil, err
	case source.Shipped:
		return nil, fmt.Errorf("%s is shipped with Zing, so every member has it", name)
	}
	sources := []*descriptors.Source{source}
	for _, format := range source.Formats() {
		if needed, err := s.Library.Find(descriptors.KindFormat, format); err == nil && !needed.Shipped {
			sources = append(sources, needed)
		}
	}
	var files []File
	for _, source := range sources {
		if _, err := shareable(source); err != nil {
			return nil, err
		}
		if err := s.Library.Check(source); err != nil {
			return nil, err
		}
		files = append(files, fileOf(source.Name()+filepath.Ext(source.File), source))
	}
	return files, nil
}

// Receive keeps a publication on offer, and installs nothing. A signer's versions of one name only ever rise.
func (s *Store) Receive(p Publication) error {
	if len(p.Files) == 0 {
		return errors.New("it holds no descriptor")
	}
	source := p.Files[0].source()
	descriptor, err := shareable(source)
	if err != nil {
		return err
	}
	o := Origin{Name: source.Name(), Signer: p.Signer, CID: p.CID, Hash: source.Hash(), Version: descriptor.About.Version}
	return s.change(func(tx *transaction) error {
		signed := tx.origins(Origin.isSigned)
		switch old := tx.origin(o.key()); {
		case old != nil && old.CID == o.CID:
			return nil
		case old != nil && o.Version.Compare(old.Version) <= 0:
			return fmt.Errorf("%s has already published version %s of %s, and a change needs a higher version than that, not %s",
				tx.NameOf(o.Signer), old.Version, o.Name, o.Version)
		case old == nil && len(signed) >= maxOffers:
			return fmt.Errorf("a machine keeps at most %d publications", maxOffers)
		case old == nil && len(tx.origins(func(other Origin) bool { return other.Signer == o.Signer })) >= maxOffersEach:
			return fmt.Errorf("a machine may publish at most %d descriptors", maxOffersEach)
		}
		return tx.put(o, content{Files: p.Files, Signed: p.Signed})
	})
}

// Publications lists all that were received.
func (s *Store) Publications() ([]Origin, error) {
	return transact(s, func(tx *transaction) ([]Origin, error) {
		return tx.origins(Origin.isSigned), nil
	})
}

// InUse lists the publications whose descriptor is one of the user's. Only those are passed on.
func (s *Store) InUse() ([]Origin, error) {
	all, err := s.Publications()
	if len(all) == 0 {
		return nil, err
	}
	hashes := map[string]bool{}
	for _, source := range s.Library.Sources() {
		hashes[source.Hash()] = !source.Shipped
	}
	return slices.DeleteFunc(all, func(o Origin) bool { return !hashes[o.Hash] }), nil
}

// Signed returns a publication's signed envelope.
func (s *Store) Signed(o Origin) ([]byte, error) {
	return transact(s, func(tx *transaction) ([]byte, error) {
		held, err := tx.content(o)
		return held.Signed, err
	})
}

// Want notes that a machine's job needs a publication. One that replaces nothing is installed if its signer is trusted.
func (s *Store) Want(cid, by string) (Entry, error) {
	return transact(s, func(tx *transaction) (Entry, error) {
		c, err := tx.choose(Choice{Name: cid})
		if err != nil {
			return Entry{}, err
		}
		o := tx.origin(c.origin.key())
		switch {
		case !c.isInstallable() || o.Declined:
		case c.Replaces == "" && slices.Contains(tx.Signers, o.Signer):
			err = tx.install(c)
		case o.WantedBy == "":
			o.WantedBy, c.State, c.WantedBy = by, Offered, tx.NameOf(by)
			err = tx.save()
		}
		return c.Entry, err
	})
}

// Offers lists the publications that jobs have needed, and that wait for the user's answer.
func (s *Store) Offers() ([]Entry, error) {
	return transact(s, func(tx *transaction) ([]Entry, error) {
		all, err := tx.catalogue(tx.origins(func(o Origin) bool { return o.WantedBy != "" && !o.Declined }), everything)
		entries := []Entry{}
		for _, c := range all {
			if c.State == Offered {
				entries = append(entries, c.Entry)
			}
		}
		return entries, err
	})
}

// Trust says whether a machine's publications are installed without a question when a job needs them.
func (s *Store) Trust(signer string, trusted bool) error {
	return s.change(func(tx *transaction) error {
		if tx.Signers = slices.DeleteFunc(tx.Signers, func(id string) bool { return id == signer }); trusted {
			tx.Signers = append(tx.Signers, signer)
		}
		return nil
	})
}

// Trusted lists the ids of the trusted machines.
func (s *Store) Trusted() ([]string, error) {
	return transact(s, func(tx *transaction) ([]string, error) {
		return tx.Signers, nil
	})
}
