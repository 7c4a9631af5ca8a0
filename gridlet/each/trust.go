package each

import (
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// trust is how far a command vouches for a task's use of a file. A result comes from another
// machine, so naming a file there must not be enough to read it or to replace it.
type trust int

const (
	// unnamed lets a task create an ordinary file in the folder, and no more.
	unnamed trust = iota
	// given means that the file is there for every task to read.
	given
	// likely means that its name holds one of the task's values, among other words.
	likely
	// spelled means that the command names it, alike for every task.
	spelled
	// owned means that the task's values name it.
	owned
)

// trustByName judges a staged name by the command line alone.
func (t *task) trustByName(name string) trust {
	switch {
	case slices.Contains(t.own, name):
		return owned
	case slices.Contains(t.common, name):
		return spelled
	case t.owns(name):
		return owned
	case isHidden(name):
		return unnamed
	}
	// Outside the folder, only what lies in or beside a named path counts.
	below, inside := name, !strings.HasPrefix(name, markPrefix)
	for _, named := range slices.Concat(t.own, t.common) {
		for _, dir := range []string{named, path.Dir(named)} {
			if rest, ok := strings.CutPrefix(name, dir+"/"); ok && len(rest) < len(below) {
				below, inside = rest, true
			}
		}
	}
	if !inside {
		return unnamed
	}
	parts, known := tokens(below), tokens(strings.Join(t.typed[1:], " "))
	level := unnamed
	for _, value := range slices.Concat(t.values, t.own) {
		if extension, ok := strings.CutPrefix(path.Base(name), stem(value)+"."); ok && below == path.Base(name) && extension != "" || below == path.Base(value) {
			return owned
		}
		if holdsRun(parts, tokens(stem(value))) {
			level = likely
		}
	}
	if level == likely && !slices.ContainsFunc(parts, func(part string) bool {
		return !slices.Contains(known, part) && strings.ContainsFunc(part, unicode.IsLetter)
	}) {
		return owned
	}
	return level
}

// holdsValue reports whether a text is built on one of the task's values.
func (t *task) holdsValue(text string) bool {
	return slices.ContainsFunc(slices.Concat(t.values, t.own), func(value string) bool { return strings.Contains(text, stem(value)) })
}

func stem(name string) string {
	base := path.Base(name)
	if bare := withoutExtension(base); bare != "" {
		return bare
	}
	return base
}

// tokens are a text's runs of letters and of digits, numbers without their padding.
func tokens(text string) []string {
	var list []string
	for text != "" {
		start := strings.IndexFunc(text, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
		if start < 0 {
			break
		}
		text = text[start:]
		end := strings.IndexFunc(text+" ", func(r rune) bool { return !unicode.IsLetter(r) })
		if end == 0 {
			end = strings.IndexFunc(text+" ", func(r rune) bool { return !unicode.IsDigit(r) })
		}
		list, text = append(list, strings.TrimLeft(text[:end], "0")), text[end:]
	}
	return list
}

func holdsRun(list, run []string) bool {
	for i := 0; len(run) > 0 && i+len(run) <= len(list); i++ {
		if slices.Equal(list[i:i+len(run)], run) {
			return true
		}
	}
	return false
}

// mostPatterns bounds the names that are looked up for every task.
const mostPatterns = 16

// learnt holds the files that tasks proved to need, beyond those that their words name.
type learnt struct {
	mutex sync.Mutex
	// byTask holds the names for one task's next run.
	byTask map[int]map[string]request
	// patterns are such names with the values taken out, so that later tasks need no second run.
	patterns []pattern
}

type pattern struct {
	word word
	how  request
}

// add reports whether the name is new for the task.
func (l *learnt) add(t *task, name string, how request) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.byTask[t.index] == nil {
		l.byTask[t.index] = map[string]request{}
	}
	old, known := l.byTask[t.index][name]
	l.byTask[t.index][name] = how
	return !known || old != how
}

// generalise applies what one task needed to all others, and reports whether it could.
func (l *learnt) generalise(t *task, name string, how request) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	w := t.patternOf(name)
	if slices.ContainsFunc(l.patterns, func(p pattern) bool { return slices.Equal(p.word, w) }) {
		return true
	}
	if !w.varies() && !how.shallow || len(l.patterns) >= mostPatterns {
		return false
	}
	l.patterns = append(l.patterns, pattern{w, how})
	return true
}

// patternOf puts slots where a name holds the task's values.
func (t *task) patternOf(name string) (w word) {
	name = unstaged(name)
	for at := 0; at < len(name); {
		best := part{text: name[at : at+1]}
		for source, value := range t.values {
			for _, edit := range []string{"", ".", "/", "/."} {
				slot := part{slot: true, source: 1, edit: edit}
				text := slot.fill(row{values: []string{value}})[0]
				if strings.HasPrefix(name[at:], text) && (len(text) > len(best.text) || len(text) == 1 && !best.slot) && isBoundary(name, at) && isBoundary(name, at+len(text)) {
					best = part{text: text, slot: true, source: source + 1, edit: edit}
				}
			}
		}
		if at += len(best.text); best.slot {
			best.text = ""
		}
		w = append(w, best)
	}
	return w
}

// isBoundary reports whether a name can be split before a byte without parting two letters or two digits.
func isBoundary(name string, at int) bool {
	if at == 0 || at == len(name) {
		return true
	}
	a, b := rune(name[at-1]), rune(name[at])
	return (!unicode.IsLetter(a) || !unicode.IsLetter(b)) && (!unicode.IsDigit(a) || !unicode.IsDigit(b))
}

func (l *learnt) requests(t *task) map[string]request {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	all := map[string]request{}
	for _, p := range l.patterns {
		if text := p.word.text(t.row); t.folder.names(text) && !isHidden(staged(text)) {
			all[staged(text)] = p.how
		}
	}
	maps.Copy(all, l.byTask[t.index])
	return all
}

func (l *learnt) isRerun(index int) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.byTask[index] != nil
}

func (l *learnt) forget(index int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	delete(l.byTask, index)
}
