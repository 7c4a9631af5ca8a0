package view

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"

	"zing/gridlet"
)

// grant is the Named files of a job or of one task.
type grant struct {
	// trees travel with all that they hold, and files alone. ways lead to them.
	trees, files, ways pathSet
	// mentions are the paths in a script's text that didn't exist when it was read. They travel if they could be Learnt.
	mentions pathSet
	// values are a task's, as paths.
	values []string
	// words are the runs of letters and digits in the command and its scripts.
	words map[string]bool
	// inputs are the named files that exist.
	inputs []string
	// outdated are the folders whose present times it must be told.
	outdated []string
	// obstacle, if set, is why this can run only on the submitter.
	obstacle string
	// foreign means that it is about another owner's file.
	foreign bool
	// variables is how many of them travelled when the grant was made.
	variables int
}

func newGrant() *grant {
	return &grant{trees: pathSet{}, files: pathSet{}, ways: pathSet{}, mentions: pathSet{}, words: map[string]bool{}}
}

func (g *grant) name(r route) {
	g.ways.addWay(r)
	g.trees[r.target] = true
	if r.info != nil && r.info.Mode().IsRegular() {
		g.inputs = append(g.inputs, r.target)
	}
}

// grants are those of the attempts under way.
type grants struct {
	mu   sync.Mutex
	byID map[uint64]*grant
	last uint64
	// epoch rises when donors must look files up anew.
	epoch int
	// folders are those served in this epoch.
	folders folderTimes
	// owners is set once they must show who owns files.
	owners atomic.Bool
}

func (all *grants) add(g *grant) (id uint64, epoch int) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID == nil {
		all.byID = map[uint64]*grant{}
	}
	all.last++
	all.byID[all.last] = g
	return all.last, all.epoch
}

func (all *grants) find(id uint64) *grant {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byID[id]
}

func (all *grants) remove(id uint64) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byID, id)
}

func (all *grants) invalidate() {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.folders.reset()
	all.epoch++
}

// sharedDevices are the same in every box.
var sharedDevices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/stdin", "/dev/stdout", "/dev/stderr"}

// readWords names the files, programs and variables in a command's words.
func (p *policy) readWords(g *grant, words []string) {
	for _, word := range words {
		for _, name := range pathsIn(word) {
			if info := p.nameFile(g, name); name == word && info != nil && isForeign(info) {
				g.foreign = true
			}
		}
		for _, name := range gridlet.PassedOn(word) {
			if r := follow(p.dir, name); r.info == nil || !r.info.IsDir() {
				p.nameFile(g, name)
			}
		}
		p.readText(g, word, path.Join(p.dir, "-"))
	}
}

// pathsIn lists the parts of a word that may be a path: FILE, --in=FILE, -iFILE and @FILE.
func pathsIn(word string) []string {
	if word == "" || len(word) >= maxPath {
		return nil
	}
	names := []string{word}
	if key, value, found := strings.Cut(word, "="); found && value != "" && !strings.ContainsAny(key, " \t\n") {
		names = append(names, value)
	} else if len(word) > 2 && word[0] == '-' && word[1] != '-' {
		names = append(names, word[2:])
	} else if len(word) > 1 && word[0] == '@' {
		names = append(names, word[1:])
	}
	return names
}

// nameFile returns what the name leads to, if a view can hold that.
func (p *policy) nameFile(g *grant, name string) fs.FileInfo {
	r := follow(p.dir, name)
	switch {
	case virtual(r.target):
		if r.info != nil && !slices.Contains(sharedDevices, r.target) {
			g.obstacle = "it names " + r.target + ", which only this machine has"
		}
		return nil
	case r.info != nil && r.info.IsDir() && (slices.ContainsFunc(p.roots, func(root string) bool { return Within(root, r.target) }) || Within(p.home, r.target) || path.Dir(r.target) == "/"):
		// The "." of `jq . FILE` must not send the whole folder, nor a build's -I all of its sources. These travel only by --with.
		g.ways.addWay(r)
	case r.info != nil && !Within(r.target, p.dir) && p.ruleLocked(r.target, r.info, nil).tier == Software:
		g.ways.addWay(r)
	default:
		g.name(r)
		p.readScript(g, r.target, r.info)
	}
	return r.info
}

func isSeparator(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// derived reports whether a file's name is made of a task's value, as a.log and run-a.csv are of a.wav,
// or lies in a folder whose name is.
func (p *policy) derived(g *grant, name string, info fs.FileInfo) bool {
	if info == nil || len(g.values) == 0 {
		return false
	}
	for above := range upwards(name) {
		if above == "/" || Within(p.dir, above) || Within(p.home, above) {
			break
		}
		if p.madeOfValue(g, above, above == name && !info.IsDir() && readableByOthers(info)) {
			return true
		}
	}
	return false
}

// madeOfValue allows only the command's own words beside the value, unless any ending will do.
func (p *policy) madeOfValue(g *grant, name string, anyEnding bool) bool {
	folder, base := path.Dir(name), path.Base(name)
	mentioned := folder == p.dir || Within(folder, p.dir) && (g.ways[folder] || p.job.ways[folder] || p.job.mentions[folder])
	for _, value := range g.values {
		if base[0] == '.' || folder != path.Dir(value) && !mentioned {
			continue
		}
		whole := path.Base(value)
		for _, stem := range []string{whole, strings.TrimSuffix(whole, path.Ext(whole))} {
			before, after, found := cutWord(base, stem)
			if !found {
				continue
			}
			unknown := func(word string) bool { return !g.words[word] && !p.job.words[word] }
			if !slices.ContainsFunc(strings.FieldsFunc(before+" "+after, isSeparator), unknown) ||
				before == "" && after == path.Ext(after) && anyEnding {
				return true
			}
		}
	}
	return false
}

// cutWord is strings.Cut for a part that has no letter or digit next to it.
func cutWord(text, word string) (before, after string, found bool) {
	for at := 0; word != "" && at+len(word) <= len(text); at++ {
		end := at + len(word)
		if text[at:end] == word && (at == 0 || isBreak(text[at-1])) && (end == len(text) || isBreak(text[end])) {
			return text[:at], text[end:], true
		}
	}
	return "", "", false
}

func isBreak(b byte) bool { return b < 0x80 && isSeparator(rune(b)) }
