package each

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
)

var (
	assignment = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z_]\w*=`) })
	// plainText is what GNU parallel's shell_quote_scalar_default leaves unquoted.
	plainText = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[-_.+a-zA-Z0-9/]+$`) })
)

func isAssignment(text string) bool { return assignment().MatchString(text) }

// isShellText reports whether a command's first word is code for a shell, and not a program.
func isShellText(first string, where folder) bool {
	if _, isFunction := os.LookupEnv("BASH_FUNC_" + first + "%%"); isFunction || parseWord(first, anyCount).varies() {
		return true
	}
	_, err := os.Stat(where.path(first))
	return strings.ContainsAny(first, " \t\n|;&<>()$`=") && (err != nil || !hasFolder(first))
}

// userShell prefers bash, for which most commands of GNU parallel are written.
func userShell() string {
	if _, err := exec.LookPath("bash"); err == nil {
		return "bash"
	}
	return "sh"
}

func quote(text string) string {
	if plainText().MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'"'"'`) + "'"
}

// splitText cuts shell text into words and the blanks between them, so that a word can be repeated.
func splitText(text string) (pieces []string) {
	for text != "" {
		end := strings.IndexAny(text, " \t\n")
		if end < 0 {
			end = len(text)
		}
		pieces, text = append(pieces, text[:max(end, 1)]), text[max(end, 1):]
	}
	return pieces
}

// shellText fills in a command for a shell. spell gives the form of each value.
//
// A value is never code, unless it is the command's name: any but the plainest goes into a variable, which
// is referred to in the way that its place needs. With shown, it is quoted in place, as GNU parallel prints it.
func shellText(words []word, row row, spell func(string) string, shown bool) string {
	var variables, text strings.Builder
	var quotes quoteState
	count := 0
	for _, w := range words {
		for _, p := range w {
			if !p.slot {
				text.WriteString(p.text)
				quotes.read(p.text)
				continue
			}
			isName := !strings.ContainsAny(text.String(), " \t\n=")
			for i, value := range p.fill(row) {
				if i > 0 {
					text.WriteByte(' ')
				}
				if isName {
					text.WriteString(value)
					quotes.read(value)
				} else if value = spell(value); shown || plainText().MatchString(value) {
					text.WriteString(quote(value))
				} else {
					count++
					fmt.Fprintf(&variables, "_z%d=%s; ", count, quote(value))
					text.WriteString(quotes.refer(fmt.Sprint("_z", count)))
				}
			}
		}
	}
	return variables.String() + text.String()
}

// quoteState follows a shell's quotes and command substitutions.
type quoteState struct {
	// open holds the innermost last: a quote, a backquote or a parenthesis.
	open    []byte
	escaped bool
	last    byte
}

func (q *quoteState) top() byte {
	if len(q.open) == 0 {
		return 0
	}
	return q.open[len(q.open)-1]
}

func (q *quoteState) read(text string) {
	for _, c := range []byte(text) {
		switch top := q.top(); {
		case q.escaped:
			q.escaped = false
		case c == top && c != '(', c == ')' && top == '(':
			q.open = q.open[:len(q.open)-1]
		case top == '\'':
		case c == '\\':
			q.escaped = true
		case c == '`', c == '(' && (top != '"' || q.last == '$'), top != '"' && (c == '\'' || c == '"'):
			q.open = append(q.open, c)
		}
		q.last = c
	}
}

func (q *quoteState) refer(variable string) string {
	switch q.top() {
	case '"':
		return "${" + variable + "}"
	case '\'':
		return `'"${` + variable + `}"'`
	}
	return `"${` + variable + `}"`
}
