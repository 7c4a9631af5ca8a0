package each

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// longestScript bounds the text that is searched for names.
const longestScript = 32 << 10

// A mention is a word of a script, which may name a file or a program.
type mention struct {
	text string
	// fromArgument means that it holds one of the script's arguments, glob that a shell would match it
	// against files, and partial that text is only its start, as the rest is computed.
	fromArgument, glob, partial bool
	// command means that a shell might start it.
	command bool
}

// script is what a command's code refers to, as far as its text shows.
type script struct {
	mentions  []mention
	variables []string
	shell     bool
}

var (
	// After a keyword comes a command, and among a wrapper's words is one.
	keywords = []string{"if", "then", "else", "elif", "while", "until", "do", "!", "{", "exec", "command"}
	wrappers = []string{"env", "nice", "ionice", "nohup", "timeout", "time", "stdbuf", "taskset", "xargs", "find"}

	shellName  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(ba|da|k|mk|z|a)?sh$`) })
	codeOption = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(-[a-zA-Z]*[ceE]|--eval)$`) })
	quotedText = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"[^"\n]+"|'[^'\n]+'`) })
	parameter  = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\$(?:(\d|[A-Za-z_]\w*|[@*#?$!])|\{(\w+)([^}]*)\}|\(\(.*?\)\))`)
	})
)

// readScript finds the code in a command: a shell's script or file, or the strings in another program's inline code.
func readScript(argv []string, where folder) (s script) {
	if s.shell = shellName().MatchString(path.Base(argv[0])); !s.shell {
		for i := 2; i < len(argv); i++ {
			if codeOption().MatchString(argv[i-1]) {
				for _, quoted := range quotedText().FindAllString(argv[i], -1) {
					s.mentions = append(s.mentions, mention{text: quoted[1 : len(quoted)-1]})
				}
			}
		}
		return s
	}
	inline := false
	for i := 1; i < len(argv); i++ {
		switch word := argv[i]; {
		case strings.HasPrefix(word, "-") && len(word) > 1:
			if inline = inline || word[1] != '-' && strings.Contains(word, "c"); strings.HasSuffix(word, "o") {
				i++
			}
		case inline:
			s.scan(word, argv[i+1:])
			return s
		default:
			if file := where.locate(word); isRegular(file) {
				s.scan(string(readStart(file, longestScript)), argv[i:])
			}
			return s
		}
	}
	return s
}

// scan splits a shell's text into words, and puts the arguments in for $0, $1 and so on.
func (s *script) scan(text string, arguments []string) {
	var word mention
	var quote byte
	add := func(text string) {
		if !word.partial {
			word.text += text
		}
	}
	// starts is how many of the next words may be commands.
	starts := 1
	end := func() {
		if word != (mention{}) {
			word.command, starts = starts > 0, max(starts-1, 0)
			if word.command && slices.Contains(keywords, word.text) {
				starts++
			} else if word.command && slices.Contains(wrappers, word.text) {
				starts = len(text)
			}
		}
		if word.text != "" && !slices.Contains(s.mentions, word) {
			s.mentions = append(s.mentions, word)
		}
		word = mention{}
	}
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == quote:
			quote = 0
		case quote == '\'':
			add(text[i : i+1])
		case c == '\\' && i+1 < len(text):
			i++
			add(text[i : i+1])
		case c == '$' && parameter().MatchString(text[i:]):
			match := parameter().FindStringSubmatch(text[i:])
			i += len(match[0]) - 1
			if value, known := argument(match[1]+match[2], match[3], arguments); known {
				add(value)
				word.fromArgument = true
			} else {
				word.partial, s.variables = true, append(s.variables, match[1]+match[2])
			}
		case c == '`' || strings.HasPrefix(text[i:], "$("):
			word.partial = true
			end()
			inner, closer := text[i+1:], "`"
			if c == '$' {
				inner, closer, i = text[i+2:], ")", i+1
			}
			inner, _, _ = strings.Cut(inner, closer)
			s.scan(strings.ReplaceAll(inner, "$(", " "), arguments)
			i, word.partial = i+len(inner)+1, true
		case quote != 0:
			add(text[i : i+1])
		case c == '\'' || c == '"':
			quote = c
		case c == '#' && word == mention{}:
			line, _, _ := strings.Cut(text[i:], "\n")
			i += len(line)
		case strings.IndexByte(" \t\r\n;|&<>()=", c) >= 0:
			assigns := c == '=' && starts > 0
			if end(); assigns {
				starts += 2
			} else if strings.IndexByte("\n;|&()", c) >= 0 {
				starts = 1
			}
		default:
			word.glob = word.glob || c == '*' || c == '?'
			add(text[i : i+1])
		}
	}
	end()
}

// argument expands a positional parameter, with the edits that scripts commonly make to a file's name.
func argument(name, edit string, arguments []string) (value string, known bool) {
	n, err := strconv.Atoi(name)
	if err != nil || n >= len(arguments) {
		return "", false
	}
	switch value = arguments[n]; {
	case edit == "":
		return value, true
	case edit == "%.*":
		return withoutExtension(value), true
	case edit == "##*/":
		return lastElement(value), true
	case edit[0] == '%' && !strings.ContainsAny(edit[1:], "%*?[$"):
		return strings.TrimSuffix(value, edit[1:]), true
	}
	return "", false
}
