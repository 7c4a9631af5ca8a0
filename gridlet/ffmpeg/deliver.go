package ffmpeg

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"zing/descriptors/expression"
	"zing/gridlet/driver"
)

// plainName is one that ffmpeg takes for nothing but a file's name.
const plainName expression.Regex = `^(\w[\w.-]*|(\w[\w.-]*)?%(0\d{1,2})?d[\w.-]*)$`

// fileSet says which of the user's files those in the folder of a trial or a join stand for.
type fileSet struct {
	// first is the name of the output, or of its first image.
	first string
	// typed gives a file's name as the user would type it, or nothing if the command should not have written it.
	typed func(name string) string
}

// nameOutput chooses the names under which the trial and the join write.
func (f *file) nameOutput() (fileSet, error) {
	dir, base := filepath.Split(f.typed)
	switch {
	case isPattern(f.typed):
		if !matches(numbered, f.typed) || !matches(`(?i)\.(png|jpe?g)$`, base) {
			return fileSet{}, fmt.Errorf("%q is not a pattern of PNG or JPEG files with one %%d", f.typed)
		}
		f.Name = "image%d" + filepath.Ext(base)
		return fileSet{fmt.Sprintf(f.Name, atoi(cmp.Or(f.options.last(named("-start_number")).text(), "1"))), func(name string) string {
			if m := groups(`^image(\d+)\.`, name); m != nil {
				return dir + fmt.Sprintf(base, atoi(m[1]))
			}
			return ""
		}}, nil
	case strings.EqualFold(filepath.Ext(base), ".m3u8") || f.options.last(named("-f")).text() == "hls":
		return f.namePlaylist(dir, base)
	}
	return fileSet{f.Name, func(name string) string { return strings.Join(when(name == f.Name, f.typed), "") }}, nil
}

// namePlaylist keeps the user's own names, since a playlist holds those of its segments.
func (f *file) namePlaylist(dir, base string) (fileSet, error) {
	segmentDir, segments := dir, "segment"
	if given := f.options.last(named("-hls_segment_filename")); given != nil {
		segmentDir, segments = filepath.Split(given.value)
		given.words = []string{given.name, segments}
	}
	switch {
	case !matches(plainName, base) || !matches(plainName, segments) || isPattern(segmentDir) || matches(`^(in|side)\d|^`+defaultPassLog, base) || matches(`^(in|side)\d`, segments):
		return fileSet{}, errors.New("HLS splits only if the names of its playlist and segments have just letters, digits and . _ -")
	case f.options.last(named("-hls_playlist_type")) == nil && f.options.last(named("-hls_list_size")).text() != "0":
		return fileSet{}, errors.New("HLS splits only with -hls_list_size 0 or -hls_playlist_type, since it must list every segment")
	}
	f.Name = base
	return fileSet{base, func(name string) string {
		if name == base {
			return f.typed
		}
		return strings.Join(when(strings.HasSuffix(name, ".ts"), segmentDir+name), "")
	}}, nil
}

// written lists the files that ffmpeg left in a folder, with the first last: a playlist is placed after its segments.
func (s fileSet) written(dir string) (names []string, size int64, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		// The others are the links to its inputs.
		if info, errInfo := entry.Info(); errInfo == nil && info.Mode().IsRegular() {
			if s.typed(entry.Name()) == "" {
				return nil, 0, errors.New("an option writes a file besides the output")
			}
			names, size = append(names, entry.Name()), size+info.Size()
		}
	}
	at := slices.Index(names, s.first)
	if at < 0 {
		return nil, 0, cmp.Or(err, errors.New("the command wrote no file"))
	}
	return append(slices.Delete(names, at, at+1), s.first), size, err
}

// stage finds the way to each file's place, so that none is placed unless all can be.
func (s fileSet) stage(names []string, stage func(typed string) (driver.Output, error)) (outputs []driver.Output, err error) {
	for _, name := range names {
		output, err := stage(s.typed(name))
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, output)
	}
	return outputs, nil
}
