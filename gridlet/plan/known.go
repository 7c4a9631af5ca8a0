package plan

import (
	"context"
	"slices"

	"zing/descriptors"
	"zing/gridlet"
)

// Files lists, as typed, what a command is known to read and to write. With no site.Runner it starts no program,
// and may know less.
func Files(ctx context.Context, library *descriptors.Library, argv []string, site gridlet.Site) (reads, writes []string) {
	p, err := newPlanner(ctx, library, Request{Argv: argv, Share: true, Overwrite: true}, site)
	if err != nil {
		return nil, nil
	}
	writes = p.outputPaths
	if p.line.Unknown == "" && p.draftOutputs() {
		writes = p.outputPaths
	}
	noFile := func(typed string) bool {
		return typed == "" || typed == descriptors.StandardOutput || isPerProcess(p.user.path(typed))
	}
	return slices.DeleteFunc(p.readFiles(), noFile), slices.DeleteFunc(writes, noFile)
}

// Outputs lists the existing files that a command is known to replace, and doesn't read. It starts no program.
func Outputs(library *descriptors.Library, argv []string, site gridlet.Site) []string {
	site.Runner = nil
	p, err := newPlanner(context.Background(), library, Request{Argv: argv, Share: true, Overwrite: true}, site)
	if err != nil {
		return nil
	}
	if p.line.Unknown == "" && p.checkOptions() == nil {
		p.draftOutputs() // Those that it can't work out are simply not known.
	}
	return p.replacedFiles()
}

// draftOutputs notes the outputs that a split by files or by a range names, and reports whether it found them all.
func (p *planner) draftOutputs() bool {
	split, err := p.chooseSplit()
	if err != nil || split.Driver != "" {
		return false
	}
	_, err = p.newJob(split)
	return err == nil
}
