package plan

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"zing/descriptors"
	"zing/gridlet/plan/cmdline"
)

const (
	// plainPath is one that no app reads as an option, a pattern or a protocol, and that stays in a piece's folder.
	plainPath descriptors.Regex = `^([\pL\pN_][\pL\pN\pM_. ,'()&+-]*/)*[\pL\pN_][\pL\pN\pM_. ,'()&+-]*$`
	// substituteStem starts the names that stand in for the user's.
	substituteStem descriptors.Regex = `^(in|out|side|part|piece|result)\d`
)

// namedFile is a file on the command line. One path may be both read and written.
type namedFile struct {
	typed  string
	output bool
}

// stagedNames holds the name under which commands find each file of the command line.
type stagedNames map[namedFile]string

// namer chooses the names of files in a piece's folder. Apps print a file's name and store it
// in their outputs, so it is the user's own wherever that is safe.
type namer struct {
	// taken is in lower case, since a donor's disk may ignore case.
	taken map[string]bool
	// reserved holds the words of the descriptor's commands, among which are its own files.
	reserved map[string]bool
}

func newNamer(app *descriptors.App) *namer {
	var templates []descriptors.Template
	addPiece := func(piece *descriptors.Piece) {
		templates = append(append(templates, piece.Run...), piece.Stdin, piece.Stdout)
		for _, output := range piece.Outputs {
			templates = append(append(templates, output.Join...), output.From)
		}
	}
	for i := range app.Splits {
		addPiece(&app.Splits[i].Piece)
	}
	if app.Unsplit != nil {
		addPiece(&app.Unsplit.Piece)
	}
	for _, group := range app.Shared {
		templates = append(templates, group.As)
	}
	n := &namer{taken: map[string]bool{}, reserved: map[string]bool{}}
	for _, template := range templates {
		for _, word := range descriptors.Regex(`[\w.-]+`).Compiled().FindAllString(string(template), -1) {
			n.reserved[word] = true
		}
	}
	return n
}

// name returns typed, or else a substitute that keeps as much of it as is safe.
func (n *namer) name(stem string, index int, typed string) string {
	local := strings.TrimPrefix(typed, "./")
	top, _, _ := strings.Cut(local, "/")
	isPlain := plainPath.Compiled().MatchString
	switch {
	case isPlain(local) && !n.taken[strings.ToLower(local)] && !n.reserved[top] && !substituteStem.Compiled().MatchString(top):
		n.taken[strings.ToLower(local)] = true
		return typed
	case isPlain(path.Base(typed)):
		return fmt.Sprintf("%s%d/%s", stem, index, path.Base(typed))
	}
	return neutralName(stem, index, typed)
}

// neutralName keeps only the extension, from which many apps tell the format.
func neutralName(stem string, n int, original string) string {
	extension := descriptors.Regex(`\.\w{1,12}$`).Compiled().FindString(original)
	return fmt.Sprintf("%s%d%s", stem, n, extension)
}

func (p *planner) nameFiles() {
	p.stagedNames = stagedNames{}
	// A driver builds its own commands, and a list has its own syntax, so neither is given the user's text.
	hasDriver := slices.ContainsFunc(p.app.Splits, func(s descriptors.Split) bool { return s.Driver != "" })
	listed := map[string]bool{}
	for _, arg := range p.line.Args {
		for item := range (cmdline.Line{Args: arg.Items}).All() {
			listed[item.Value()] = true
		}
	}
	names, counts := newNamer(p.app), map[string]int{}
	for _, role := range []string{descriptors.RoleInput, descriptors.RoleSide, descriptors.RoleOutput} {
		for _, typed := range p.line.Files(role) {
			file, stem := namedFile{typed, role == descriptors.RoleOutput}, strings.TrimSuffix(role, "put")
			if p.stagedNames[file] != "" {
				continue
			}
			name := neutralName(stem, counts[role], typed)
			if info := p.user.stat(typed); !hasDriver && !listed[typed] && (info == nil || !info.IsDir()) {
				// A piece has no folder for an output.
				if own := names.name(stem, counts[role], typed); !file.output || path.Dir(own) == "." {
					name = own
				}
			}
			p.stagedNames[file] = name
			counts[role]++
		}
	}
}

// namerBeside names further files in a folder that holds these files of the command line.
func (s stagedNames) namerBeside(app *descriptors.App, files []string) *namer {
	names := newNamer(app)
	for _, typed := range files {
		names.taken[strings.ToLower(path.Clean(s[namedFile{typed: typed}]))] = true
	}
	return names
}

func (s stagedNames) rename(arg cmdline.Arg) string {
	return s[namedFile{arg.Value(), arg.Option.Role == descriptors.RoleOutput}]
}

// find prefers the name of an input to that of an output.
func (s stagedNames) find(typed string) (string, error) {
	for _, output := range []bool{false, true} {
		if name := s[namedFile{typed, output}]; name != "" {
			return name, nil
		}
	}
	return "", fmt.Errorf("%q is not a file that the command line names", typed)
}

// aliases maps the names that pieces know to the user's.
type aliases struct {
	typed map[string]string
	// lengths are those of the keys, longest first.
	lengths []int
}

// add skips a name that could be an ordinary word.
func (a *aliases) add(staged, typed string) {
	if staged == typed || !strings.ContainsAny(staged, "./-0123456789") || typed == descriptors.StandardOutput {
		return
	}
	if a.typed == nil {
		a.typed = map[string]string{}
	}
	a.typed[staged] = typed
	if at, found := slices.BinarySearchFunc(a.lengths, len(staged), func(x, y int) int { return y - x }); !found {
		a.lengths = slices.Insert(a.lengths, at, len(staged))
	}
}

func isNameByte(b byte) bool {
	return b == '_' || b >= 0x80 || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}

// match finds the longest name that starts text and isn't the start of a longer word or name.
func (a *aliases) match(text string) (length int, typed string) {
	for _, n := range a.lengths {
		if n > len(text) {
			continue
		}
		rest := strings.TrimPrefix(text[n:], ".")
		if typed, ok := a.typed[text[:n]]; ok && (rest == "" || !isNameByte(rest[0])) {
			return n, typed
		}
	}
	return 0, ""
}

// restoreNames puts the user's names in a line. An absolute path into the piece's folder becomes the user's absolute path.
func (r *relay) restoreNames(line string, tables ...*aliases) string {
	var out []byte
	for i := 0; i < len(line); {
		length, typed := 0, ""
		if i == 0 || !isNameByte(line[i-1]) && line[i-1] != '.' && line[i-1] != '-' {
			for _, table := range tables {
				if n, name := table.match(line[i:]); n > length {
					length, typed = n, name
				}
			}
		}
		if length > 0 && i > 0 && line[i-1] == '/' {
			if start := bytes.LastIndexAny(out, " \t'\"`(=") + 1; start < len(out) && out[start] == '/' {
				out, typed = out[:start], path.Clean(r.user.path(typed))
			} else {
				length = 0
			}
		}
		if length == 0 {
			length, typed = 1, line[i:i+1]
		}
		out, i = append(out, typed...), i+length
	}
	return string(out)
}

// findAny returns the first of some names that a file holds, or nothing.
func findAny(file string, names []string) (string, error) {
	if len(names) == 0 {
		return "", nil
	}
	source, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer source.Close()
	// Each read starts with the end of the last, which is longer than any name.
	const overlap = 1 << 10
	buffer, kept := make([]byte, 64<<10), 0
	for {
		n, err := io.ReadFull(source, buffer[kept:])
		if i := slices.IndexFunc(names, func(name string) bool { return bytes.Contains(buffer[:kept+n], []byte(name)) }); i >= 0 {
			return names[i], nil
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return "", nil
		} else if err != nil {
			return "", err
		}
		kept = copy(buffer, buffer[len(buffer)-overlap:])
	}
}

// checkNames refuses a finished output that records a substitute where the plain command records the user's name.
func (j *job) checkNames(t *target) error {
	// Any data may hold a shorter name by chance.
	const shortest = 7
	names := slices.Concat(j.substitutes, t.substitutes)
	found, err := findAny(t.staged, slices.DeleteFunc(names, func(name string) bool { return len(name) < shortest }))
	if found != "" {
		return fmt.Errorf("%s records a file's name in %q, and a piece can't have that name; use a relative path of letters and digits", j.program, t.typed)
	}
	return err
}
