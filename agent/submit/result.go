package submit

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"zing/agent/api"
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
	info := j.snapshot()
	product := api.Product{Path: info.Result}
	if info.Origin != nil {
		product.Path = info.Origin.Output
	} else if product.Path == "" {
		product.Path = commonPlace(info.Dir, m.outputs(ctx, info.Command, info.Dir, os.Environ()))
	}
	if product.Path == "" {
		if product.Printed = startOfText(j.stdout.path); product.Printed != "" {
			return product, nil
		}
	}
	product.Path = cmp.Or(product.Path, info.Dir)
	if _, err := os.Stat(product.Path); err != nil {
		return api.Product{}, fmt.Errorf("%s is no longer there; it may have been moved or deleted", product.Path)
	}
	return product, nil
}

// outputs lists the existing files that a described command writes.
func (m *Manager) outputs(ctx context.Context, argv []string, dir string, env []string) []string {
	_, writes := plan.Files(ctx, m.Library, argv, gridlet.Site{Dir: dir, Env: env})
	return slices.DeleteFunc(flow.Folder(dir).Find(writes), func(name string) bool {
		info, err := os.Stat(inFolder(dir, name))
		return err != nil || !info.Mode().IsRegular()
	})
}

// commonPlace is the only file, or the deepest folder that holds them all. It is empty if there are none.
func commonPlace(dir string, names []string) (place string) {
	for _, name := range names {
		path := inFolder(dir, name)
		for place = cmp.Or(place, path); place != filepath.Dir(place); place = filepath.Dir(place) {
			if below, err := filepath.Rel(place, path); err == nil && filepath.IsLocal(below) {
				break
			}
		}
	}
	return place
}

func inFolder(dir, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}

// startOfText is empty for a file that is missing or isn't text.
func startOfText(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, mostPrinted)) // What was read will do.
	text := string(start)
	if len(start) == mostPrinted {
		text = text[:strings.LastIndexByte(text, '\n')+1] + "…"
	}
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return ""
	}
	return text
}
