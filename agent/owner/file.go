package owner

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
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
	if _, err := os.Lstat(string(f)); errors.Is(err, fs.ErrNotExist) {
		return defaults, nil
	}
	// A link that leads nowhere must not count as the defaults, which may be laxer than what it led to.
	if info, err := os.Stat(string(f)); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file, or a link to one", f)
	}
	file, err := os.Open(string(f))
	if err != nil {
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
func (f File) Read() (settings Settings, err error) {
	text, err := f.text()
	if err == nil {
		if settings, err = parseSettings(text); len(text) == 0 {
			err = errors.New("it is empty, as a crash can leave it")
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", f, err)
		}
	}
	if err != nil && settings.Version <= Version {
		err = fmt.Errorf("%w; correct that, or run `zing config --repair`", err)
	}
	return settings, err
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
	return f.edit(func(text []byte) ([]byte, error) {
		edited := replace(text, key, value)
		_, err := parseSettings(edited)
		// A file with several faults is corrected one setting at a time.
		if before, broken := parseSettings(text); broken != nil && before.Version <= Version && err != nil {
			_, err = parseSettings(replace(defaults, key, value))
		}
		return edited, err
	})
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
		settings, err := f.Read()
		if err != nil {
			return nil, err
		}
		for _, program := range programs {
			settings.Allow = slices.DeleteFunc(settings.Allow, func(entry string) bool { return filepath.Base(entry) == filepath.Base(program) })
			if allowed {
				settings.Allow = append(settings.Allow, program)
			}
		}
		text = replace(text, "allow", flowList(settings.Allow))
		_, err = parseSettings(text)
		return text, err
	})
}

// AllowAny records the owner's answer on whether members of private circles may bring their own programs.
func (f File) AllowAny(allowed bool) error { return f.Set("allow_any", strconv.FormatBool(allowed)) }

// Unanswered reports whether the owner has yet to choose allow_any: the file is sound, and that line
// is missing or still the default's, whose comment any answer removes.
func (f File) Unanswered() bool {
	if _, err := f.Read(); err != nil {
		return false
	}
	text, err := f.text()
	return err == nil && !slices.ContainsFunc(splitBlocks(text), func(b block) bool {
		return b.key == "allow_any" && !bytes.Contains(defaults, []byte("\n"+b.text+"\n"))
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
	var lines []string
	replaced := false
	for _, b := range splitBlocks(text) {
		if b.key != key {
			lines = append(lines, b.text)
		} else if !replaced {
			lines, replaced = append(lines, key+": "+value), true
		}
	}
	if !replaced {
		lines = append(lines, key+": "+value)
	}
	return []byte(strings.Join(lines, "\n") + "\n")
}

// block is the lines of one setting, or a comment or blank line, whose key is empty.
type block struct {
	key, text string
	line      int
}

// splitBlocks works on text that isn't valid YAML too.
func splitBlocks(text []byte) (blocks []block) {
	lines := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
	blank := func(line string) bool { return strings.TrimSpace(line) == "" || strings.TrimSpace(line)[0] == '#' }
	var end int
	for first := 0; first < len(lines); first = end {
		b := block{line: first + 1}
		if end = first + 1; !blank(lines[first]) && lines[first] != "---" {
			name, _, _ := strings.Cut(lines[first], ":")
			b.key = cmp.Or(strings.TrimRight(name, " "), ":")
			for i := end; i < len(lines) && (blank(lines[i]) || strings.ContainsAny(lines[i][:1], " \t-]")); i++ {
				if !blank(lines[i]) {
					end = i + 1
				}
			}
		}
		b.text = strings.Join(lines[first:end], "\n")
		blocks = append(blocks, b)
	}
	return blocks
}

// edit rewrites the file, unless change fails. A lock orders concurrent edits.
func (f File) edit(change func(text []byte) ([]byte, error)) error {
	return f.locked(func() error {
		text, err := f.text()
		if err == nil {
			text, err = change(text)
		}
		if err != nil {
			return fmt.Errorf("%s is unchanged: %w", f, err)
		}
		return atomicwriter.WriteFile(f.target(), text, 0o600)
	})
}

func (f File) locked(do func() error) error {
	unlock, err := lockedfile.MutexAt(filepath.Join(filepath.Dir(string(f)), ".settings.lock")).Lock()
	if err != nil {
		return err
	}
	defer unlock()
	return do()
}

// target follows links, since people keep their settings in a repository and link to them.
func (f File) target() string {
	target, _ := filepath.EvalSymlinks(string(f))
	return cmp.Or(target, string(f))
}
