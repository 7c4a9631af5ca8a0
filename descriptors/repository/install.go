package repository

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"zing/descriptors"
)

// Review is what a user sees before agreeing to an install or an update.
type Review struct {
	Entry
	// Commands are those that plan, run, merge and test a job. Presets are those of its desktop form.
	Commands []string `json:"commands"`
	Presets  []string `json:"presets"`
	// Formats are those of the same origin that come with it.
	Formats []string `json:"formats"`
	// Changes is a unified diff against the descriptor in use, if there is one, and against its scripts.
	Changes string `json:"changes"`
}

// Review shows what Install would do, and fails if that would.
func (s *Store) Review(choice Choice) (Review, error) {
	return transact(s, func(tx *transaction) (Review, error) {
		c, err := tx.choose(choice)
		if err != nil {
			return Review{}, err
		}
		steps, err := tx.steps(c)
		if err != nil {
			return Review{}, err
		}
		review := Review{Entry: c.Entry}
		descriptor, _ := c.source.Load() // steps has loaded it.
		review.Commands, review.Presets = descriptor.Commands()
		for _, step := range steps {
			if step != c {
				review.Formats = append(review.Formats, step.Name)
			}
			review.Changes += step.changes()
		}
		return review, nil
	})
}

// changes shows a new script in full, since it is code that will run here.
func (c *candidate) changes() (text string) {
	var inUse descriptors.Named[[]byte]
	if old := cmp.Or(c.current, c.shadowed); old != nil {
		text, inUse = string(diff.Diff("in use: "+c.Name, old.Data(), "new: "+c.Name, c.source.Data())), old.Scripts()
	}
	for _, script := range c.source.Scripts() {
		old, _ := inUse.Get(script.Name)
		text += string(diff.Diff("in use: "+script.Name, old, "new: "+script.Name, script.Value))
	}
	return text
}

// Install puts a descriptor to use. The choice must have the whole hash that the user was shown.
func (s *Store) Install(choice Choice) (Entry, error) {
	return transact(s, func(tx *transaction) (Entry, error) {
		c, err := tx.choose(choice)
		switch {
		case err != nil:
			return Entry{}, err
		case choice.Hash != c.Hash:
			return Entry{}, errors.New("an install needs the hash of the content that was reviewed")
		case c.Replaces != "" && !choice.Replace:
			return Entry{}, fmt.Errorf("%s would replace %s; add --replace if you want that", c.Name, c.Replaces)
		}
		err = tx.install(c)
		return c.Entry, err
	})
}

// steps lists what must be written for a candidate, its formats first, and checks the library that would result.
func (tx *transaction) steps(c *candidate) (steps []*candidate, err error) {
	if c.State == Refused {
		return nil, errors.New(c.Problem)
	}
	if !c.isInstallable() {
		return nil, nil
	}
	own := tx.own()
	for _, name := range c.source.Formats() {
		if source := findByName(c.siblings, descriptors.KindFormat, name); source != nil {
			switch format := tx.evaluate(c.origin, source, c.siblings, own); {
			case format.isInstallable() && format.Replaces == "":
				steps = append(steps, format)
			case format.State != Installed && format.State != Shipped:
				return nil, fmt.Errorf("%s needs its own format %s: %s", c.Name, name, cmp.Or(format.Problem, "that would replace "+format.Replaces))
			}
		}
	}
	steps = append(steps, c)
	library := tx.Library
	for _, step := range steps {
		if library, err = tx.check(library, step); err != nil {
			return nil, err
		}
	}
	return steps, tx.checkScripts(c)
}

// check returns a library as it would be with a candidate, if that is sound.
func (tx *transaction) check(library *descriptors.Library, c *candidate) (*descriptors.Library, error) {
	path := filepath.Join(tx.Descriptors, c.fileName())
	if _, err := os.Lstat(path); err == nil && (c.current == nil || c.current.File != path) {
		return nil, fmt.Errorf("%s is in the way; move it first", path)
	}
	draft := fileOf(c.fileName(), c.source).source()
	library = library.With(draft)
	return library, library.Check(draft)
}

// checkScripts refuses to overwrite a file that doesn't belong to the installed version alone.
func (tx *transaction) checkScripts(c *candidate) error {
	for _, script := range c.source.Scripts() {
		path := filepath.Join(tx.Descriptors, script.Name)
		if data, err := os.ReadFile(path); errors.Is(err, fs.ErrNotExist) || err == nil && bytes.Equal(data, script.Value) {
			continue
		}
		if users := tx.usersOf(script.Name); len(users) != 1 || c.current == nil || users[0].File != c.current.File {
			return fmt.Errorf("%s is in the way; move it first", path)
		}
	}
	return nil
}

// usersOf lists the user's descriptors that name a script.
func (tx *transaction) usersOf(script string) []*descriptors.Source {
	return slices.DeleteFunc(tx.own(), func(s *descriptors.Source) bool { return !slices.Contains(s.Scripts().Keys(), script) })
}

// removeScripts deletes the scripts of a replaced or removed descriptor that no other names.
func (tx *transaction) removeScripts(old *descriptors.Source) (err error) {
	for _, script := range old.Scripts() {
		if len(tx.usersOf(script.Name)) == 0 {
			err = errors.Join(err, os.Remove(filepath.Join(tx.Descriptors, script.Name)))
		}
	}
	return err
}

// fileName is safe, since a descriptor that loads has a plain name.
func (c *candidate) fileName() string {
	name := c.Name + "." + string(c.Kind)
	if c.shadowed != nil {
		name += descriptors.OverrideSuffix
	}
	return name + strings.ToLower(filepath.Ext(c.source.File))
}

// install pins each file before it writes it, so that a crash leaves none that passes for the user's own.
func (tx *transaction) install(c *candidate) error {
	steps, err := tx.steps(c)
	if err != nil || len(steps) == 0 {
		return err
	}
	for _, step := range steps {
		fresh := pin{File: step.fileName(), Origin: c.origin.key(), Hash: step.Hash, Version: descriptors.Release(step.Version)}
		tx.Pins = append(slices.DeleteFunc(tx.Pins, func(p pin) bool { return p.File == fresh.File && p.Hash == fresh.Hash }), fresh)
		if err := tx.save(); err != nil {
			return err
		}
		if err := tx.write(step); err != nil {
			return err
		}
		if step.current != nil {
			tx.unpin(step.current)
		}
	}
	o := tx.origin(c.origin.key())
	o.WantedBy, o.Declined = "", false
	c.State, c.Pinned, c.WantedBy, c.Replaces = Installed, true, "", ""
	return tx.save()
}

// write puts a candidate's files in place of the current ones.
func (tx *transaction) write(c *candidate) error {
	for _, script := range c.source.Scripts() {
		if err := writeFile(filepath.Join(tx.Descriptors, script.Name), script.Value); err != nil {
			return err
		}
	}
	path := filepath.Join(tx.Descriptors, c.fileName())
	if err := writeFile(path, c.source.Data()); err != nil || c.current == nil {
		return err
	}
	if c.current.File != path {
		if err := os.Remove(c.current.File); err != nil {
			return err
		}
	}
	return tx.removeScripts(c.current)
}

func (tx *transaction) unpin(source *descriptors.Source) {
	tx.Pins = slices.DeleteFunc(tx.Pins, func(p pin) bool { return p.File == filepath.Base(source.File) && p.Hash == source.Hash() })
}

// Remove takes an installed descriptor out of use, and declines any offer of that name.
func (s *Store) Remove(name string) error {
	return s.change(func(tx *transaction) error {
		own, declined := tx.own(), false
		for i, o := range tx.Origins {
			if o.Signer != "" && o.Name == name {
				tx.Origins[i].Declined, declined = true, true
			}
		}
		source := cmp.Or(findByName(own, descriptors.KindApp, name), findByName(own, descriptors.KindFormat, name))
		switch {
		case source == nil && declined:
			return nil
		case source == nil:
			return fmt.Errorf("no descriptor called %q was installed, and shipped ones can't be removed; see `zing descriptors list`", name)
		case tx.pinOf(source) == nil:
			return fmt.Errorf("%s is your own work, or was edited since it was installed; delete it yourself", source.File)
		}
		if shadowed, _ := source.Rival(); source.Kind() == descriptors.KindFormat && shadowed == nil {
			if i := slices.IndexFunc(own, func(app *descriptors.Source) bool { return slices.Contains(app.Formats(), name) }); i >= 0 {
				return fmt.Errorf("%s needs the format %s; remove that first", own[i].Name(), name)
			}
		}
		tx.unpin(source)
		if err := os.Remove(source.File); err != nil {
			return err
		}
		return tx.removeScripts(source)
	})
}
