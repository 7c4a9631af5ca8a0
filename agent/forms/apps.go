// Package forms turns descriptors into forms, and filled-in forms into plain commands.
package forms

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"zing/agent/api"
	"zing/agent/sandbox"
	"zing/descriptors"
)

const (
	// maxFiles bounds the jobs of one submitted form.
	maxFiles = 200
	// maxSeen bounds the search of the folders of one submitted form.
	maxSeen = 100_000
)

// Service serves forms from a library.
type Service struct {
	Library *descriptors.Library
	// Env is the environment of the commands.
	Env []string
}

// Apps describes each app, and counts the files among paths that it takes.
func (s Service) Apps(paths []string) ([]api.App, error) {
	files, err := filesIn(paths)
	if err != nil {
		return nil, err
	}
	var apps []api.App
	for _, app := range s.Library.Apps() {
		form := app.Form
		_, installed := s.program(app)
		described := api.App{
			Name: app.Name, Title: cmp.Or(form.Title, app.Name), About: cmp.Or(form.About, app.Summary), Icon: form.Icon,
			Installed: installed, Install: cmp.Or(form.Install, "Install "+app.Programs[0]+" with your software manager."),
			Accepts: form.Accepts, Fitting: len(fitting(app, files)),
		}
		for _, preset := range presetsOf(app) {
			described.Presets = append(described.Presets, describe(preset))
		}
		apps = append(apps, described)
	}
	// Apps for one kind of file say more about a drop than those for any file.
	rank := func(app api.App) string {
		return fmt.Sprint(!app.Installed, len(app.Accepts) == 0, strings.ToLower(app.Title))
	}
	slices.SortFunc(apps, func(a, b api.App) int { return cmp.Compare(rank(a), rank(b)) })
	return apps, nil
}

// program is the first of an app's programs that is installed, or else its first.
func (s Service) program(app *descriptors.App) (name string, installed bool) {
	for _, name := range app.Programs {
		if _, err := sandbox.LookPath(name, s.Env); err == nil {
			return name, true
		}
	}
	return app.Programs[0], false
}

// typedPreset stands in where a descriptor has no presets.
var typedPreset = descriptors.Preset{
	Name: "Your own arguments", About: "INPUT stands for each file, and OUTPUT for its result.",
	Parameters: descriptors.Named[descriptors.Parameter]{
		{Name: "arguments", Value: descriptors.Parameter{Label: "Arguments", Default: "INPUT OUTPUT"}},
		{Name: "ending", Value: descriptors.Parameter{Label: "End of the result's name", Default: "-result.txt", Value: `[^/]+`}},
	},
	Output: "{stem(file)}{ending}",
	Run:    []descriptors.Template{"{program}", "{typed(arguments, file, output)}"},
}

func presetsOf(app *descriptors.App) []descriptors.Preset {
	if len(app.Form.Presets) == 0 {
		return []descriptors.Preset{typedPreset}
	}
	return app.Form.Presets
}

func describe(preset descriptors.Preset) api.Preset {
	described := api.Preset{Name: preset.Name, About: preset.About, Beside: preset.Beside()}
	for _, entry := range preset.Parameters {
		parameter := api.Parameter{Name: entry.Name, Label: entry.Value.Label, Default: entry.Value.Default, File: entry.Value.File}
		for _, choice := range entry.Value.Choices {
			parameter.Choices = append(parameter.Choices, choice.Name)
		}
		described.Parameters = append(described.Parameters, parameter)
	}
	return described
}

func fitting(app *descriptors.App, files []string) []string {
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !app.Form.Fits(file) })
}

// filesIn lists the files named, and the visible ones anywhere under the folders named, each once.
func filesIn(paths []string) (files []string, err error) {
	seen := 0
	for _, root := range paths {
		info, err := os.Stat(root)
		switch {
		case !filepath.IsAbs(root):
			return nil, fmt.Errorf("%q is not a file on this machine; copy it here first", root)
		case err != nil:
			return nil, err
		case info.Mode().IsRegular():
			files = append(files, filepath.Clean(root))
			continue
		case !info.IsDir():
			return nil, fmt.Errorf("%s is neither a file nor a folder", root)
		}
		// The slash follows a root that is a link.
		root += "/"
		err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if seen++; seen > maxSeen {
				return fmt.Errorf("the folders hold over %d files; choose a smaller one", maxSeen)
			}
			hidden := path != root && strings.HasPrefix(filepath.Base(path), ".")
			switch {
			case err != nil:
				return err
			case hidden && entry.IsDir():
				return fs.SkipDir
			case !hidden && isFile(path):
				files = append(files, path)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
