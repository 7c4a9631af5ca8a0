package ffmpeg

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"zing/descriptors/expression"
	"zing/gridlet"
	"zing/gridlet/driver"
	"zing/gridlet/ffmpeg/filtergraph"
)

const (
	// protocol begins a name that ffmpeg takes for no file. One letter is a drive.
	protocol expression.Regex = `^[[:alnum:]+.-]{2,}:`
	// safeName is what the concat demuxer takes without -safe 0.
	safeName       expression.Regex = `^[\w-][\w.-]*(/[\w-][\w.-]*)*$`
	maxList                         = 4 << 20
	concatProtocol                  = "concat:"
)

// isGenerated tells an input that filters make.
func (f *file) isGenerated() bool { return f.options.last(named("-f")).text() == "lavfi" }

// findFiles finds all that the nth input reads, and gives that neutral names.
func (f *file) findFiles(n int, t tools) (err error) {
	switch demuxer := f.options.last(named("-f")).text(); {
	case f.isGenerated():
		return nil
	case f.isPiped():
		if f.rename("pipe:0"); demuxer == "concat" || demuxer == "hls" {
			return errors.New("a list of files splits only from a file")
		}
		return nil
	case strings.HasPrefix(f.typed, concatProtocol):
		var names []string
		for typed := range strings.SplitSeq(f.typed[len(concatProtocol):], "|") {
			name, err := f.addPart(n, typed, t.absolute(typed))
			if names = append(names, name); err != nil {
				return err
			}
		}
		f.rename(concatProtocol + strings.Join(names, "|"))
		return nil
	case demuxer == "concat" || demuxer == "" && matches(`(?i)\.ffconcat$`, f.typed):
		return f.readList(n, t, f.concatLine)
	case demuxer == "hls" || demuxer == "" && matches(`(?i)\.m3u8$`, f.typed):
		return f.readList(n, t, playlistLine)
	}
	if f.images, err = listImages(f); err != nil || f.images == nil {
		f.parts = []gridlet.Shared{f.Shared}
		return err
	}
	// Images have no times of their own for -r to replace.
	if rate := f.options.last(named("-r")); rate != nil && rate.specifier == "" && f.options.last(named("-framerate")) == nil && matches(`^\d`, rate.value) {
		*rate = newOption("sequence", "-framerate", "", rate.value)
	}
	// The neutral pattern counts from zero.
	f.options = f.options.without(named("-pattern_type", "-start_number"))
	f.rename(fmt.Sprintf("images%d/%%d%s", n, filepath.Ext(f.typed)))
	for i, path := range f.images {
		f.parts = append(f.parts, gridlet.Shared{Name: fmt.Sprintf(f.Name, i), Path: path})
	}
	return nil
}

func (f *file) rename(name string) {
	f.Name, f.options[len(f.options)-1].words = name, []string{"-i", name}
}

func (f *file) addPart(input int, typed, path string) (name string, err error) {
	if matches(protocol, typed) || !isRegular(path) {
		return "", fmt.Errorf("%.200q in %.200q is not a plain file", typed, f.typed)
	}
	name = fmt.Sprintf("in%d-%d%s", input, len(f.parts), plainExtension(typed))
	f.parts = append(f.parts, gridlet.Shared{Name: name, Path: path})
	return name, nil
}

// readList copies a list of files, with neutral names. ReadLine gives the file that a line names, if any, and what precedes it.
func (f *file) readList(n int, t tools, readLine func(line string) (prefix, typed string, err error)) error {
	if info, err := os.Stat(f.Path); err != nil || info.Size() > maxList || strings.ContainsAny(f.typed, "?#") {
		return fmt.Errorf("%q is not a plain list of at most %d MiB", f.typed, maxList>>20)
	}
	text, err := os.ReadFile(f.Path)
	if err != nil {
		return err
	}
	dir, _ := filepath.Split(f.Path)
	lines := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for i, line := range lines {
		prefix, typed, err := readLine(line)
		if err == nil && typed != "" {
			lines[i], err = f.addPart(n, typed, tools{gridlet.Site{Dir: dir}}.absolute(typed))
			lines[i] = prefix + lines[i]
		}
		if err != nil {
			return fmt.Errorf("in %s, %w", filepath.Base(f.typed), err)
		}
	}
	if slices.Contains(lines, "#EXTM3U") && !slices.Contains(lines, "#EXT-X-ENDLIST") {
		return fmt.Errorf("%s has no end yet", f.typed)
	}
	list := gridlet.Shared{Name: f.Name, Path: filepath.Join(t.Scratch, f.Name)}
	f.parts, f.list = append(f.parts, list), list.Path
	return os.WriteFile(list.Path, []byte(strings.Join(lines, "\n")+"\n"), 0o600)
}

// concatLine reads a line as concat_parse_script does.
func (f *file) concatLine(line string) (prefix, typed string, err error) {
	line = strings.TrimLeft(line, " \t")
	keyword := line[:strings.IndexAny(line+" ", " \t")]
	switch {
	case keyword == "" || keyword[0] == '#' || slices.Contains([]string{"ffconcat", "duration", "inpoint", "outpoint"}, keyword):
		return "", "", nil
	case keyword != "file":
		return "", "", fmt.Errorf("%.40q is not known to be safe", keyword)
	}
	typed = filtergraph.Token(line[len(keyword):])
	if f.options.last(named("-safe")).text() != "0" && !matches(safeName, typed) {
		return "", "", driver.ErrFails
	}
	return "file ", typed, nil
}

func playlistLine(line string) (prefix, typed string, err error) {
	if line = strings.TrimSpace(line); strings.Contains(line, "URI=") || matches(playlistName, line) {
		return "", "", errors.New("keys, headers and further playlists are not known to be safe")
	} else if strings.HasPrefix(line, "#") {
		return "", "", nil
	}
	return "", line, nil
}

// inputFiles are those that the command reads, with at most so many images of a sequence.
func (c *command) inputFiles(images int) (files []gridlet.Shared) {
	for _, input := range c.inputs {
		if input.images != nil {
			input.parts = input.parts[:min(len(input.parts), images)]
		}
		files = append(files, input.parts...)
	}
	return files
}

// sources are the user's files that the command reads, with some further ones.
func (c *command) sources(further []gridlet.Shared) (paths []string) {
	seen := map[string]bool{}
	add := func(path string) {
		if !seen[path] {
			seen[path], paths = true, append(paths, path)
		}
	}
	for _, input := range c.inputs {
		for _, part := range input.parts {
			if part.Path == input.list {
				part.Path = input.Path
			}
			add(part.Path)
		}
	}
	for _, file := range further {
		add(file.Path)
	}
	return paths
}
