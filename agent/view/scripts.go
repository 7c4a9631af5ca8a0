package view

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"zing/agent/sandbox"
	"zing/gridlet"
	"zing/gridlet/outputs"
)

const (
	// maxScript is how much of a script is searched for files, and maxProgram of a program for variables.
	maxScript, maxProgram = 256 << 10, 256 << 20
	// maxScanned bounds the scripts that are remembered as read.
	maxScanned = 10_000
)

// readScript names what a script's text does. Of a compiled program it takes the libraries and variables.
func (p *policy) readScript(g *grant, name string, info fs.FileInfo) {
	if info == nil || !info.Mode().IsRegular() || p.scanned[name] || g.words["\x00"+name] || p.hide.covers(name) {
		return
	}
	script := gridlet.IsScript(name)
	if !script && info.Mode()&0o111 == 0 {
		return
	}
	if g == p.job && len(p.scanned) < maxScanned {
		p.scanned[name] = true
	} else {
		g.words["\x00"+name] = true // Scripts may name each other.
	}
	file, err := os.Open(name)
	if err != nil {
		return
	}
	defer file.Close()
	outputs.KeepAccessTime(file)
	text, _ := io.ReadAll(io.LimitReader(file, maxScript)) // An error shows when it is run.
	switch {
	case bytes.HasPrefix(text, []byte("\x7fELF")):
		p.addLibraries(name)
		p.env.scan(io.MultiReader(bytes.NewReader(text), io.LimitReader(file, maxProgram)), false)
	case script || bytes.HasPrefix(text, []byte("#!")):
		p.readText(g, string(text), name)
		p.env.scan(file, false)
	}
}

// readText names the programs and variables in a script's text, and the files that could be Learnt.
// The text of a command's word counts as a script in the working folder.
func (p *policy) readText(g *grant, text, script string) {
	p.env.note(text)
	dirs, imports := slices.Compact([]string{p.dir, path.Dir(script)}), path.Ext(script) == ".m"
	for word := range strings.FieldsFuncSeq(text, isSeparator) {
		g.words[word], imports = true, imports || word == "import" && word != text
	}
	// An interpreter lists the script's folder to find its modules. In a .m file, any word may be one.
	if imports {
		if info, _ := os.Lstat(path.Dir(script)); p.learnable(path.Dir(script), info) {
			g.files[path.Dir(script)] = true
		}
	}
	seen := map[string]bool{".": true, "./": true}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r <= ' ' || strings.ContainsRune("\"'`=:;,()[]{}<>|&$*?!#%\\", r) }) {
		if seen[word] || len(word) >= maxPath || g != p.job && p.commandWords[word] {
			continue
		}
		if g == p.job && path.Base(script) == "-" {
			p.commandWords[word] = true
		}
		// A task's value is a program only if it stands among other words.
		if seen[word] = true; g == p.job || word != text {
			if program, err := sandbox.LookPath(word, p.env.all); err == nil {
				p.addProgram(program)
			}
		}
		for _, dir := range dirs {
			p.nameInText(g, follow(dir, word))
		}
		if imports && path.Ext(script) != "" && !strings.Contains(word, "/") {
			p.nameInText(g, follow(path.Dir(script), word+path.Ext(script)))
		}
	}
}

func (p *policy) nameInText(g *grant, r route) {
	for _, step := range r.steps {
		if Within(step, p.dir) && !g.ways[step] && step != p.dir {
			if info, _ := os.Lstat(step); p.learnable(step, info) {
				g.ways[step] = true
			} else if info == nil {
				g.mentions[step] = true
			}
		}
	}
	if r.info == nil && Within(r.target, p.dir) {
		g.mentions[r.target] = true
	} else if r.target != p.dir && !g.trees[r.target] && p.learnable(r.target, r.info) {
		g.files[r.target], g.ways[r.target] = true, true
		p.readScript(g, r.target, r.info)
	}
}

// addProgram makes a program's installation Software. A program outside any is Named.
func (p *policy) addProgram(program string) {
	if p.programs[program] {
		return
	}
	p.programs[program] = true
	r := follow(p.dir, program)
	if r.info == nil {
		return
	}
	if r.info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0 {
		p.privileged = program
	}
	if p.anchor(program); !p.confined {
		p.env.noteProgram(r.target)
	}
	if systemPath(program) && systemPath(r.target) && len(p.programs) > 1 {
		return
	}
	p.installs[path.Join("/etc", path.Base(program))] = false
	for _, part := range sandbox.Installations([]string{program}) {
		at := follow("/", part)
		if Within(p.dir, at.target) || Within(p.home, at.target) {
			continue // It holds the user's own files too.
		}
		p.anchor(part)
		if prefix := path.Dir(at.target); path.Base(at.target) == "conda-meta" && at.info != nil && !Within(p.dir, prefix) && !Within(p.home, prefix) {
			p.installs[prefix] = !readableByOthers(r.info) // Packages put their files anywhere in such a prefix.
		}
		if at.info != nil && !systemPath(at.target) && (at.target != r.target || !Within(at.target, p.dir)) {
			p.installs[at.target] = p.installs[at.target] || !readableByOthers(r.info)
		}
	}
	if !systemPath(r.target) {
		p.job.files[r.target] = true
		if _, installed := p.installs[path.Dir(r.target)]; installed {
			p.addLibraries(r.target)
		}
		if !isInstalled(r.target) {
			p.readScript(p.job, r.target, r.info)
		}
	}
}

// isInstalled tells a program that came with a package from the user's own, whose text says what it reads.
func isInstalled(program string) bool {
	folder := path.Dir(program)
	if path.Base(folder) == "shims" {
		return true
	}
	info, err := os.Stat(path.Join(folder, "../lib"))
	return path.Base(folder) == "bin" && err == nil && info.IsDir() && isELF(program)
}

// addLibraries makes the libraries that a program links Software, wherever they are.
func (p *policy) addLibraries(program string) {
	for _, folder := range libraryPath(p.env.get("LD_LIBRARY_PATH")) {
		p.anchor(folder)
	}
	for _, library := range linked(program, p.dir, p.env.get("LD_LIBRARY_PATH"), false) {
		if target := p.anchor(library); !systemPath(target) {
			p.job.files[target] = true
		}
	}
}

// scanScript takes in what a Named or Learnt script names.
func (p *policy) scanScript(name string, info fs.FileInfo) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.scanned) < maxScanned {
		p.readScript(p.job, name, info)
	} else {
		p.readScript(newGrant(), name, info)
	}
}
