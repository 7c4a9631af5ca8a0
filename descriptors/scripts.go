package descriptors

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
)

const (
	maxScripts = 8
	// maxScriptSize is under Linux's limit on one argument or environment variable.
	maxScriptSize = 100 << 10
)

// Script is code for the app, kept in a file beside the descriptor.
type Script struct {
	File string `yaml:"file,required,shorthand" doc:"The name of the file, with no folder."`
	// Text is filled in by Source.WithScripts.
	Text string `yaml:"-"`
}

// Validate refuses a name that leads out of the folder, or that would be read as a descriptor.
func (s *Script) Validate() error {
	if checkName(s.File) != nil || readerFor(s.File) != nil {
		return fmt.Errorf("%.80q can't be a script's name; use up to 64 letters, digits and . _ + -, with no .yaml or .xml at the end", s.File)
	}
	return nil
}

// ScriptScope gives each script's text under its name.
func (a *App) ScriptScope() Scope {
	scope := Scope{}
	for _, entry := range a.Scripts {
		scope[entry.Name] = entry.Value.Text
	}
	return scope
}

// ReadScript returns the content of a file beside a descriptor.
type ReadScript func(name string) ([]byte, error)

// ScriptsIn reads scripts from a folder.
func ScriptsIn(dir string) ReadScript {
	return func(name string) ([]byte, error) { return readLimited(filepath.Join(dir, name)) }
}

// ScriptsFrom reads scripts from what Source.Scripts returned.
func ScriptsFrom(files Named[[]byte]) ReadScript {
	return func(name string) ([]byte, error) {
		if data, ok := files.Get(name); ok {
			return data, nil
		}
		return nil, fs.ErrNotExist
	}
}

// WithScripts completes a new source with the files that it names. They are read when first needed.
func (s *Source) WithScripts(read ReadScript) *Source {
	if s.Shipped && !s.mentions("scripts:") {
		return s
	}
	s.scripts = sync.OnceValue(func() Named[[]byte] { return s.readScripts(read) })
	load := s.Load
	s.Load = sync.OnceValues(func() (*Descriptor, error) {
		descriptor, err := load()
		if err != nil || descriptor.App == nil {
			return descriptor, err
		}
		for i := range descriptor.App.Scripts {
			if err := descriptor.App.Scripts[i].Value.fill(s.scripts()); err != nil {
				return nil, inFile(s.File, err)
			}
		}
		return descriptor, nil
	})
	return s
}

// Scripts lists, by file name, those of the descriptor's scripts that could be read. They must not be changed.
func (s *Source) Scripts() Named[[]byte] {
	if s.scripts == nil {
		return nil
	}
	return s.scripts()
}

// readScripts is lenient, like heading. Load reports what it leaves out.
func (s *Source) readScripts(read ReadScript) (files Named[[]byte]) {
	root, err := s.tree()
	if err != nil || root.child("app") == nil || root.child("app").child("scripts") == nil {
		return nil
	}
	named := root.child("app").child("scripts").children
	for _, n := range named[:min(len(named), maxScripts)] {
		script := Script{File: n.text}
		if file := n.child("file"); file != nil {
			script.File = file.text
		}
		if _, twice := files.Get(script.File); twice || script.Validate() != nil {
			continue
		}
		if data, err := read(script.File); err == nil {
			files = append(files, Entry[[]byte]{script.File, data})
		}
	}
	return files
}

func (s *Script) fill(files Named[[]byte]) error {
	data, ok := files.Get(s.File)
	if !ok {
		return fmt.Errorf("its script %s can't be read; put it in the same folder", s.File)
	}
	if len(data) > maxScriptSize {
		return fmt.Errorf("its script %s has more than %d bytes; shorten it", s.File, maxScriptSize)
	}
	text, err := plainText("script", data)
	s.Text = string(text)
	return err
}
