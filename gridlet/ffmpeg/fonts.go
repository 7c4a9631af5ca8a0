package ffmpeg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"zing/descriptors/expression"
	"zing/gridlet"
	"zing/gridlet/ffmpeg/av"
)

const (
	// fontFolder is where pieces find the submitter's fonts, and fontConfig what the descriptor's env names.
	fontFolder = "found"
	fontConfig = "zing-fonts.conf"
	// maxLinked bounds the links that are followed out of the user's font folders.
	maxLinked = 4096

	fontFile expression.Regex = `(/.*\.(?i:[ot]t[fc]|pf[ab]|t1|woff2?))`
	// selectedFont is how libass names a font, and drawnFont how drawtext does.
	selectedFont = `fontselect: \(((.*), \d+, \d+)\) -> (?:` + fontFile + `|[^/]*), (\d+), `
	drawnFont    = `^\[Parsed_drawtext.*\] Using "` + fontFile + `"$`
	// otherFont is one that neither of those has turned into a file that travels.
	otherFont expression.Regex = `(?:fontselect: .* -> |Using ")/|Using font provider (?:core|direct)`
)

// fontChoices each have two groups: a subject, and what was chosen for it.
var fontChoices = []expression.Regex{
	`(fontselect: \(.*\)) -> (?:.*\b` + fontFolder + `/)?(.*, \d+), `,
	`(failed to find any fallback with glyph \w+ for font: .*, \d+, \d+)(\))`,
	`(libass API version): (0x[0-9A-F]{7})`,
}

// fonts is what the plain command would draw its text in on this machine.
type fonts struct {
	files    []gridlet.Shared
	selected []font
	drawn    []string
	choices  choices
}

// font is libass's answer to a request. One from the subtitles' own file or folder has no file.
type font struct{ request, family, file, index string }

// choices holds, for each subject, what was chosen for it, in order and once each.
type choices map[string][]string

// findFonts draws all text once, on tiny blank frames and with the user's own settings. With no text it returns nil.
func findFonts(ctx context.Context, t *transcode, clip *av.Clip) (*fonts, error) {
	text := t.filters.named("subtitles", "ass", "drawtext")
	if len(text) == 0 {
		return nil, nil
	}
	if len(t.trial.encodedOthers()) > 0 {
		return nil, errors.New("text is drawn on the cover too")
	}
	if t.filters.has("setpts") && t.filters.has("subtitles", "ass") {
		return nil, errors.New("setpts and subtitles can't be split together")
	}
	start, length := clip.TimeBase.Seconds(clip.At(0)), 0.1
	if t.filters.has("subtitles", "ass") {
		length = clip.TimeBase.Seconds(clip.At(clip.Len())) - start
	}
	run := t.tools.withFonts(gridlet.Run{Argv: []string{
		"ffmpeg", "-nostdin", "-nostats", "-v", "repeat+verbose", "-f", "lavfi", "-i", fmt.Sprintf("color=s=32x32:r=%s:d=%f", t.trial.timeBase.Inverse(), length),
		"-vf", fmt.Sprintf("settb=AVTB,setpts=PTS+(%f)/TB,%s,select=not(n)", start, text), "-f", "null", "-",
	}})
	f := &fonts{choices: choices{}}
	err := t.tools.inFolder(func(dir string) error {
		run.Dir = dir
		return t.tools.runLogged(ctx, run, t.filters.files, f.read)
	})
	if err != nil {
		return nil, fmt.Errorf("the fonts can't be sent to others: %w", err)
	}
	return f, f.check()
}

// withFonts lets a command on this machine find fonts as the user's own would.
func (t tools) withFonts(run gridlet.Run) gridlet.Run {
	run.Read = append(run.Read, withLinked(fontPaths(t))...)
	for _, pair := range t.Env {
		if matches(`^(HOME|XDG_CONFIG_HOME|XDG_DATA_HOME|XDG_DATA_DIRS|FONTCONFIG_FILE|FONTCONFIG_PATH|FC_LANG|LANG|LC_ALL|LC_CTYPE)=`, pair) {
			run.Env = append(run.Env, pair)
		}
	}
	return run
}

func (f *fonts) read(line string) (err error) {
	// From here on, the line is as a piece will print it.
	stage := func(file string) (name string) {
		if file != "" {
			name, err = f.stage(file)
			line = strings.Replace(line, file, name, 1)
		}
		return name
	}
	if m := groups(selectedFont, line); m != nil {
		if found := (font{m[1], m[2], stage(m[3]), m[4]}); !slices.Contains(f.selected, found) {
			f.selected = append(f.selected, found)
		}
	} else if m := groups(drawnFont, line); m != nil {
		if name := stage(m[1]); !slices.Contains(f.drawn, name) {
			f.drawn = append(f.drawn, name)
		}
	}
	switch f.choices.note(line); {
	case err == nil && matches(otherFont, line):
		return errors.New("one is not a font file that fontconfig found")
	case len(f.selected)+len(f.drawn)+len(f.choices) > 2*maxEntries:
		return fmt.Errorf("there are more than %d", maxEntries)
	}
	return err
}

func (f *fonts) stage(file string) (string, error) {
	if i := slices.IndexFunc(f.files, func(known gridlet.Shared) bool { return known.Path == file }); i >= 0 {
		return f.files[i].Name, nil
	}
	if !isRegular(file) {
		return "", fmt.Errorf("%.200q is not a file that can be read", file)
	}
	name := path.Join(fontFolder, fmt.Sprint(len(f.files), plainExtension(file)))
	f.files = append(f.files, gridlet.Shared{Name: name, Path: file})
	return name, nil
}

func (f *fonts) check() error {
	answers := map[string]int{}
	for _, selected := range f.selected {
		// Which of several fallbacks draws a character depends on the lines before it.
		if answers[selected.request]++; answers[selected.request] > 2 {
			return errors.New("the subtitles need more than one fallback for characters that a font lacks")
		}
	}
	// drawtext doesn't say which face of a collection (.ttc) it took.
	if len(f.drawn) > 0 && (len(f.drawn)+len(f.selected) > 1 || strings.HasSuffix(strings.ToLower(f.drawn[0]), "c")) {
		return errors.New("text in several fonts splits only if each is given by fontfile")
	}
	return nil
}

// config is a piece's whole fontconfig. Each font answers to the name for which it was chosen, and a fallback comes second.
func (f *fonts) config() gridlet.Input {
	var text strings.Builder
	text.WriteString(`<fontconfig><dir prefix="cwd">` + fontFolder + `</dir><cachedir prefix="xdg">fontconfig</cachedir>`)
	for i, selected := range f.selected {
		if selected.file == "" {
			continue
		}
		family := html.EscapeString(selected.family)
		answer := family
		if slices.ContainsFunc(f.selected[:i], func(earlier font) bool { return earlier.request == selected.request }) {
			answer += " fallback"
		}
		fmt.Fprintf(&text, `<match target="scan"><test name="file" compare="contains"><string>%s</string></test><test name="index"><int>%s</int></test>`, selected.file, selected.index)
		fmt.Fprintf(&text, `<edit name="family" mode="append"><string>%s</string></edit></match>`, answer)
		fmt.Fprintf(&text, `<alias><family>%s</family><accept><family>%[1]s fallback</family></accept></alias>`, family)
	}
	return gridlet.Input{Name: fontConfig, Write: func(w io.Writer) error {
		_, err := io.WriteString(w, text.String()+"</fontconfig>\n")
		return err
	}}
}

// note adds what a line says was chosen, and returns its subject if that is new.
func (c choices) note(line string) (subject string) {
	for _, pattern := range fontChoices {
		if m := groups(pattern, line); m != nil && !slices.Contains(c[m[1]], m[2]) {
			c[m[1]] = append(c[m[1]], m[2])
			return m[1]
		}
	}
	return ""
}

// hold checks one line of a piece, given its choices so far. They must be the first of the plain command's.
func (f *fonts) hold(piece choices, line string) error {
	subject := piece.note(line)
	if theirs, ours := piece[subject], f.choices[subject]; !slices.Equal(theirs, ours[:min(len(theirs), len(ours))]) {
		return fmt.Errorf("for %.80q it used %.80q, where the plain command would use %.80q", subject, theirs, ours)
	}
	return nil
}

// fontPaths lists the rules that fontconfig reads, and the user's own folders of fonts.
func fontPaths(t tools) []string {
	home := t.getenv("HOME")
	config := cmp.Or(t.getenv("XDG_CONFIG_HOME"), home+"/.config") + "/fontconfig"
	rules := []string{home + "/.fonts.conf", t.getenv("FONTCONFIG_FILE")}
	for _, dir := range append([]string{config, config + "/conf.d", home + "/.fonts.conf.d", "/etc/fonts", "/etc/fonts/conf.d"}, filepath.SplitList(t.getenv("FONTCONFIG_PATH"))...) {
		// Most of these don't exist.
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), ".conf") {
				rules = append(rules, filepath.Join(dir, entry.Name()))
			}
		}
	}
	rules = slices.DeleteFunc(rules, func(rule string) bool { return !filepath.IsAbs(rule) || !isRegular(rule) })
	folders := []string{home + "/.fonts", home + "/.cache/fontconfig"}
	for _, dir := range append([]string{cmp.Or(t.getenv("XDG_DATA_HOME"), home+"/.local/share")}, filepath.SplitList(t.getenv("XDG_DATA_DIRS"))...) {
		folders = append(folders, dir+"/fonts")
	}
	for _, rule := range rules {
		// What can't be read here can't be read by the plain command either.
		text, _ := os.ReadFile(rule)
		for _, m := range expression.Regex(`<(?:dir|include)[^>]*>\s*(~?)(/[^<]*[^<\s])`).Compiled().FindAllStringSubmatch(string(text), -1) {
			folders = append(folders, strings.Replace(m[1], "~", home, 1)+m[2])
		}
	}
	// The sandbox shows the system's own anyway.
	return append(rules, slices.DeleteFunc(folders, func(dir string) bool { return matches(`^/(usr/share|etc)/`, dir) })...)
}

// withLinked adds the links in some folders, which would otherwise lead out of a sandbox.
func withLinked(paths []string) []string {
	seen := map[string]bool{}
	for i := 0; i < len(paths); i++ {
		real, err := filepath.EvalSymlinks(paths[i])
		if err != nil || seen[real] || !filepath.IsAbs(real) {
			continue
		}
		seen[real] = true
		// What can't be listed here can't be read by the plain command either.
		_ = filepath.WalkDir(real, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type()&fs.ModeSymlink != 0 && len(paths) < maxLinked {
				paths = append(paths, name)
			}
			return nil
		})
	}
	return paths
}
