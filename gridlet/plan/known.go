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
	if p.line.Unknown == "" {
		if split, err := p.chooseSplit(); err == nil && (split.Files != "" || split.Range != "") {
			if _, err := p.draft(split); err == nil {
				writes = p.outputPaths
			}
		}
	}
	noFile := func(typed string) bool {
		return typed == "" || typed == descriptors.StandardOutput || isPerProcess(p.path(typed))
	}
	return slices.DeleteFunc(p.readFiles(), noFile), slices.DeleteFunc(writes, noFile)
}
