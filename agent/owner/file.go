package owner

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/moby/sys/atomicwriter"
	"github.com/rogpeppe/go-internal/lockedfile"

	"zing/descriptors/expression"
)

// File is the path of a settings file. One that doesn't exist holds the defaults.
type File string

// Keys lists the names of the settings.
func Keys() []string { return slices.Clone(keys()) }

var keys = sync.OnceValue(func() (keys []string) {
	for _, entry := range defaultEntries() {
		keys = append(keys, entry.key)
	}
	return keys
})

func checkKey(key string) error {
	if !slices.Contains(keys(), key) {
		return fmt.Errorf("there is no setting %q%s", key, expression.Suggest(key, Keys()))
	}
	return nil
}

func (f File) text() ([]byte, error) {
	file, err := os.Open(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return defaults, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s is over the limit of 1 MiB", f)
	}
	// YAML ends a line at a lone CR too, and an edit must see the same lines.
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(text), "\ufeff"))), err
}

// Read returns the settings, or says what is wrong with the file.
func (f File) Read() (Settings, error) {
	text, err := f.text()
	if err != nil {
		return Settings{}, err
	}
	settings, err := parseSettings(text)
	if err != nil {
		return Settings{}, fmt.Errorf("%s: %w", f, err)
	}
	return settings, nil
}

// Values returns the named settings, or else all, as the owner wrote them or as they are by default.
func (f File) Values(keys ...string) (map[string]any, error) {
	if _, err := f.Read(); err != nil {
		return nil, err
	}
	text, err := f.text()
	written, parseErr := parseEntries(text)
	if err := errors.Join(err, parseErr); err != nil {
		return nil, err
	}
	all := map[string]any{}
	for _, entry := range slices.Concat(defaultEntries(), written) {
		if all[entry.key], err = entry.asWritten(); err != nil {
			return nil, err
		}
	}
	if len(keys) == 0 {
		keys = Keys()
	}
	values := map[string]any{}
	for _, key := range keys {
		if values[key] = all[key]; values[key] == nil {
			return nil, checkKey(key)
		}
	}
	return values, nil
}

// Set changes one setting to what the owner typed: a word, or any number of them for a list.
// A list may also be one word of YAML in brackets.
func (f File) Set(key string, words ...string) error {
	standard, err := defaultValue(key)
	if err != nil {
		return err
	}
	value := strings.Join(words, " ")
	if strings.HasPrefix(standard, "[") && !strings.HasPrefix(value, "[") {
		value = flowList(words)
	}
	if strings.TrimSpace(value) == "" || strings.ContainsAny(value, "\r\n") {
		return fmt.Errorf("%s needs a value on one line, such as %s", key, standard)
	}
	return f.edit(func(text []byte) ([]byte, error) { return replace(text, key, value), nil })
}

// Reset gives one setting its default.
func (f File) Reset(key string) error {
	standard, err := defaultValue(key)
	if err != nil {
		return err
	}
	return f.Set(key, standard)
}

// Allow adds programs to those that need no descriptor, or takes them off.
func (f File) Allow(programs []string, allowed bool) error {
	return f.edit(func(text []byte) ([]byte, error) {
		settings, err := parseSettings(text)
		for _, program := range programs {
			settings.Allow = slices.DeleteFunc(settings.Allow, func(entry string) bool { return filepath.Base(entry) == filepath.Base(program) })
			if allowed {
				settings.Allow = append(settings.Allow, program)
			}
		}
		return replace(text, "allow", flowList(settings.Allow)), err
	})
}

// Create writes the defaults, with their comments, unless there is a file.
func (f File) Create() error {
	if _, err := os.Lstat(string(f)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return f.edit(func(text []byte) ([]byte, error) { return text, nil })
}

func defaultValue(key string) (string, error) {
	_, rest, _ := bytes.Cut(defaults, []byte("\n"+key+": "))
	value, _, _ := bytes.Cut(rest, []byte("\n"))
	return string(value), checkKey(key)
}

func flowList(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = fmt.Sprintf("%q", word)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// replace swaps the lines of one setting, and leaves every other line as the owner wrote it.
func replace(text []byte, key, value string) []byte {
	lines := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
	first := slices.IndexFunc(lines, func(line string) bool {
		name, _, _ := strings.Cut(line, ":")
		return strings.TrimRight(name, " ") == key
	})
	if first < 0 {
		first, lines = len(lines), append(lines, "")
	}
	end := first + 1
	for i := end; i < len(lines); i++ {
		if content := strings.TrimSpace(lines[i]); content == "" || content[0] == '#' {
			continue
		}
		if !strings.ContainsAny(lines[i][:1], " -]") {
			break
		}
		end = i + 1
	}
	return []byte(strings.Join(slices.Replace(lines, first, end, key+": "+value), "\n") + "\n")
}

// edit changes the file only if the result is valid. A lock orders concurrent edits.
func (f File) edit(change func(text []byte) ([]byte, error)) error {
	unlock, err := lockedfile.MutexAt(filepath.Join(filepath.Dir(string(f)), ".settings.lock")).Lock()
	if err != nil {
		return err
	}
	defer unlock()
	text, err := f.text()
	if err == nil {
		text, err = change(text)
	}
	if err == nil {
		_, err = parseSettings(text)
	}
	if err != nil {
		return fmt.Errorf("%s is unchanged: %w", f, err)
	}
	path := string(f)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // People keep their settings in a repository and link to them.
	}
	return atomicwriter.WriteFile(path, text, 0o600)
}
