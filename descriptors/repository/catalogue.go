package repository

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"zing/descriptors"
)

// State is how a descriptor on offer relates to the one in use.
type State string

// The states of an Entry.
const (
	Available State = "available"
	// Offered is Available or Update, for one that a member's job needs.
	Offered   State = "offered"
	Installed State = "installed"
	// Update is another version of one that was installed from the same origin.
	Update State = "update"
	// Shipped is the very file that is built into Zing.
	Shipped State = "shipped"
	// Refused can't be installed, and Problem says why.
	Refused State = "refused"
)

// Entry is a descriptor on offer. None of its text is trusted.
type Entry struct {
	Name    string           `json:"name"`
	Kind    descriptors.Kind `json:"kind"`
	Summary string           `json:"summary"`
	// Handles is an app's programs or a format's extensions.
	Handles []string `json:"handles"`
	// Author is what the file claims. Only Signer is proven.
	Author  string `json:"author"`
	Licence string `json:"licence"`
	Version string `json:"version"`
	Covers  string `json:"covers"`
	Hash    string `json:"hash"`
	// From is the name of its repository, or of the machine that signed it.
	From   string `json:"from"`
	Signer string `json:"signer,omitempty"`
	CID    string `json:"cid,omitempty"`
	// WantedBy is the name of a machine whose job needs it.
	WantedBy string `json:"wanted_by,omitempty"`
	State    State  `json:"state"`
	// Pinned means that some version of it was installed from this origin.
	Pinned  bool   `json:"pinned"`
	Problem string `json:"problem,omitempty"`
	// Replaces, if set, names a descriptor of another origin whose place it would take. That needs Choice.Replace.
	Replaces string `json:"replaces,omitempty"`
}

// Choice picks an Entry.
type Choice struct {
	// Name is a descriptor's name or CID. From and Hash narrow it down.
	Name, From, Hash string
	// Replace agrees to Entry.Replaces.
	Replace bool
}

// Choice picks exactly this content.
func (e Entry) Choice() Choice {
	return Choice{Name: e.Name, From: cmp.Or(e.Signer, e.From), Hash: e.Hash}
}

// candidate is an Entry with what installing it needs.
type candidate struct {
	Entry
	origin Origin
	source *descriptors.Source
	// siblings are the other descriptors of its origin.
	siblings []*descriptors.Source
	// current is the user's descriptor of the same name, and shadowed a shipped one whose place it would take.
	current, shadowed *descriptors.Source
}

// catalogue lists the descriptors of some origins that wanted lets through.
func (tx *transaction) catalogue(origins []Origin, wanted func(*descriptors.Source) bool) (all []*candidate, err error) {
	own := tx.own()
	for _, o := range origins {
		held, err := tx.content(o)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		var sources []*descriptors.Source
		for _, file := range held.Files {
			sources = append(sources, file.source())
		}
		for _, source := range sources {
			// The formats of a publication come only with its app.
			if (o.Signer == "" || source.Hash() == o.Hash) && wanted(source) {
				all = append(all, tx.evaluate(o, source, sources, own))
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *candidate) int { return cmp.Compare(a.Name, b.Name) })
	return all, nil
}

func everything(*descriptors.Source) bool { return true }

func (tx *transaction) origins(wanted func(Origin) bool) []Origin {
	return slices.DeleteFunc(append([]Origin{}, tx.Origins...), func(o Origin) bool { return !wanted(o) })
}

func (tx *transaction) own() []*descriptors.Source {
	return slices.DeleteFunc(tx.Library.Sources(), func(s *descriptors.Source) bool { return s.Shipped })
}

func findByName(among []*descriptors.Source, kind descriptors.Kind, name string) *descriptors.Source {
	if i := slices.IndexFunc(among, func(s *descriptors.Source) bool { return s.Kind() == kind && s.Name() == name }); i >= 0 {
		return among[i]
	}
	return nil
}

// pinOf returns nil for a file that the user wrote or has edited.
func (tx *transaction) pinOf(source *descriptors.Source) *pin {
	for i, p := range tx.Pins {
		if source != nil && p.File == filepath.Base(source.File) && p.Hash == source.Hash() {
			return &tx.Pins[i]
		}
	}
	return nil
}

// shareable loads a descriptor that says all that its users must be told.
func shareable(source *descriptors.Source) (*descriptors.Descriptor, error) {
	descriptor, err := source.Load()
	if err == nil && descriptor.About == nil {
		err = fmt.Errorf(`%s needs "about", with its author, licence and version, beside "version: 1"`, source.File)
	}
	return descriptor, err
}

func (tx *transaction) evaluate(o Origin, source *descriptors.Source, siblings, own []*descriptors.Source) *candidate {
	c := &candidate{origin: o, source: source, siblings: siblings, current: findByName(own, source.Kind(), source.Name())}
	c.Entry = Entry{
		Name: source.Name(), Kind: source.Kind(), Handles: source.Handles(), Hash: source.Hash(),
		From: tx.label(o.key()), Signer: o.Signer, CID: o.CID,
	}
	c.Pinned = c.current != nil && slices.ContainsFunc(tx.Pins, func(p pin) bool { return p.Origin == o.key() && p.File == filepath.Base(c.current.File) })
	descriptor, err := shareable(source)
	if err == nil {
		about := descriptor.About
		c.Author, c.Licence, c.Version, c.Covers = about.Author, about.Licence, string(about.Version), about.Covers
		c.Summary = cmp.Or(descriptor.App, &descriptors.App{}).Summary + cmp.Or(descriptor.Format, &descriptors.Format{}).Description
		c.State, err = tx.stateOf(c)
	}
	if err != nil {
		c.State, c.Problem = Refused, err.Error()
	}
	if o.WantedBy != "" && !o.Declined && c.isInstallable() {
		c.State, c.WantedBy = Offered, tx.NameOf(o.WantedBy)
	}
	return c
}

func (c *candidate) isInstallable() bool {
	return c.State == Available || c.State == Offered || c.State == Update
}

func (tx *transaction) stateOf(c *candidate) (State, error) {
	c.shadowed, _ = c.source.Rival()
	pinned := tx.pinOf(c.current)
	switch {
	case c.current != nil && c.current.Hash() == c.Hash:
		return Installed, nil
	case c.current == nil && c.shadowed != nil && c.shadowed.Hash() == c.Hash:
		return Shipped, nil
	case c.current != nil && pinned == nil:
		return "", fmt.Errorf("%s is your own work, or was edited since it was installed; move it away first", c.current.File)
	case pinned != nil && pinned.Origin == c.origin.key():
		if descriptors.Release(c.Version).Compare(pinned.Version) < 0 {
			return "", fmt.Errorf("version %s is older than the installed %s; to go back, remove %s first", c.Version, pinned.Version, c.Name)
		}
		if taken := newlyShadowed(c.source, c.current); taken != "" {
			c.Replaces = "the shipped descriptor of " + taken
		}
		return Update, nil
	case c.shadowed != nil:
		c.Replaces = "the shipped descriptor of " + newlyShadowed(c.source, nil)
	case pinned != nil:
		c.Replaces = fmt.Sprintf("the %s from %s", c.Name, tx.label(pinned.Origin))
	}
	return Available, nil
}

// newlyShadowed lists the shipped names that a descriptor would take, and that its installed version doesn't.
func newlyShadowed(source, last *descriptors.Source) string {
	// Zing may have come to ship the app since.
	if last != nil && !strings.HasSuffix(strings.TrimSuffix(last.File, filepath.Ext(last.File)), descriptors.OverrideSuffix) {
		last = nil
	}
	var taken []string
	for _, shipped := range descriptors.NewLibrary("").Sources() {
		for _, name := range providedNames(source) {
			if shipped.Kind() == source.Kind() && slices.Contains(providedNames(shipped), name) && !slices.Contains(providedNames(last), name) {
				taken = append(taken, name)
			}
		}
	}
	return strings.Join(slices.Compact(taken), ", ")
}

func providedNames(source *descriptors.Source) []string {
	if source == nil {
		return nil
	}
	return append([]string{source.Name()}, source.Handles()...)
}

// Search lists what is on offer and has all the words, in any letter case. It fetches nothing.
func (s *Store) Search(words []string) ([]Entry, error) {
	return transact(s, func(tx *transaction) ([]Entry, error) {
		all, err := tx.catalogue(tx.Origins, everything)
		entries := []Entry{}
		for _, c := range all {
			text := strings.ToLower(strings.Join(append([]string{c.Name, c.Summary, c.Author, c.From}, c.Handles...), " "))
			if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, strings.ToLower(word)) }) {
				entries = append(entries, c.Entry)
			}
		}
		return entries, err
	})
}

// ErrUnknown means that nothing on offer fits a Choice.
var ErrUnknown = errors.New("is not on offer")

func (tx *transaction) choose(choice Choice) (*candidate, error) {
	origins, wanted := tx.origins(func(o Origin) bool { return o.CID != "" && o.CID == choice.Name }), everything
	if len(origins) == 0 {
		origins = tx.origins(func(o Origin) bool {
			return choice.From == "" || choice.From == o.Signer || strings.EqualFold(choice.From, tx.label(o.key()))
		})
		wanted = func(source *descriptors.Source) bool { return strings.EqualFold(source.Name(), choice.Name) }
	}
	found, err := tx.catalogue(origins, wanted)
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, fmt.Errorf("%.80q %w; `zing descriptors search` shows what is", choice.Name, ErrUnknown)
	}
	if found = slices.DeleteFunc(found, func(c *candidate) bool { return !strings.HasPrefix(c.Hash, strings.ToLower(choice.Hash)) }); len(found) == 0 {
		return nil, fmt.Errorf("the %s on offer does not have the hash %.64s; it may have changed, so look at it again", choice.Name, choice.Hash)
	}
	// An app brings the format of its own name along.
	if slices.ContainsFunc(found, func(c *candidate) bool { return c.Kind == descriptors.KindApp }) {
		found = slices.DeleteFunc(found, func(c *candidate) bool { return c.Kind != descriptors.KindApp })
	}
	if slices.ContainsFunc(found, func(c *candidate) bool { return c.Hash != found[0].Hash }) {
		var ways []string
		for _, c := range found {
			ways = append(ways, fmt.Sprintf("--from %s --hash %.12s", c.From, c.Hash))
		}
		return nil, fmt.Errorf("several descriptors are called %s; choose with %s", choice.Name, strings.Join(ways, " or "))
	}
	return found[0], nil
}
