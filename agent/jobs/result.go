package jobs

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"zing/agent/api"
	"zing/agent/progress"
	"zing/formats/thumbnail"
	"zing/gridlet"
	"zing/gridlet/flow"
	"zing/gridlet/plan"
)

// mostPrinted bounds the text of an api.Product.
const mostPrinted = 16 << 10

// Result finds what a job has made: its files where they are known, else what it printed, else its folder.
func (m *Manager) Result(ctx context.Context, id string) (api.Product, error) {
	j, err := m.find(id)
	if err != nil {
		return api.Product{}, err
	}
	info := j.Snapshot()
	product := api.Product{Path: info.Result}
	if info.Origin != nil {
		product.Path = info.Origin.Output
	} else if product.Path == "" {
		product.Path = flow.Folder(info.Dir).CommonPlace(m.outputs(ctx, info.Command, info.Dir, os.Environ()))
	}
	if product.Path == "" {
		if product.Printed = startOfText(j.Stdout); product.Printed != "" {
			return product, nil
		}
	}
	product.Path = cmp.Or(product.Path, info.Dir)
	if _, err := os.Stat(product.Path); err != nil {
		return api.Product{}, fmt.Errorf("%s is no longer there; it may have been moved or deleted", product.Path)
	}
	return product, nil
}

// Thumbnail returns a small PNG of the image that a job is making, or has made.
func (m *Manager) Thumbnail(ctx context.Context, id string) ([]byte, error) {
	j, err := m.find(id)
	if err != nil {
		return nil, err
	}
	if live := j.Thumbnailer(); live != nil {
		return live.Thumbnail(), nil
	}
	var whole thumbnail.Thumbnail
	if j.Snapshot().State == api.Done {
		if product, err := m.Result(ctx, id); err == nil && product.Path != "" {
			whole.Add(thumbnail.Part{Path: product.Path, Bottom: 1})
		}
	}
	return whole.PNG(), nil
}

// outputs lists the existing files that a described command writes.
func (m *Manager) outputs(ctx context.Context, argv []string, dir string, env []string) []string {
	_, writes := plan.Files(ctx, m.dispatcher.Library, argv, gridlet.Site{Dir: dir, Env: env})
	return slices.DeleteFunc(flow.Folder(dir).Find(writes), func(name string) bool {
		info, err := os.Stat(flow.Folder(dir).Path(name))
		return err != nil || !info.Mode().IsRegular()
	})
}

// startOfText is empty for output that is gone or isn't text.
func startOfText(log *progress.Log) string {
	start, _ := io.ReadAll(io.NewSectionReader(log, 0, mostPrinted)) // What was read will do.
	text := string(start)
	if len(start) == mostPrinted {
		text = text[:strings.LastIndexByte(text, '\n')+1] + "…"
	}
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return ""
	}
	return text
}
