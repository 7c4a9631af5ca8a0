package forms

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"zing/agent/api"
	"zing/descriptors"
	"zing/descriptors/expression"
	"zing/gridlet"
	"zing/gridlet/plan"
)

// composer makes the commands of one submitted form.
type composer struct {
	Service
	app    *descriptors.App
	preset descriptors.Preset
	scope  descriptors.Scope
	origin api.Origin
	// reserved are the outputs that other jobs will write, though they may not exist yet.
	reserved []string
}

// Compose makes a submission for each file of a submitted form. No output is a file that exists, or is among reserved.
func (s Service) Compose(order api.Order, reserved []string) ([]api.Submission, error) {
	s.Library = s.Library.Now()
	c := &composer{Service: s, reserved: slices.Clone(reserved), origin: api.Origin{Order: order, Batch: rand.Text()}}
	if err := c.read(order); err != nil {
		return nil, err
	}
	files, err := filesIn(order.Paths)
	if err != nil {
		return nil, err
	}
	switch files = fitting(c.app, files); {
	case len(files) == 0 && len(c.app.Form.Accepts) > 0:
		return nil, fmt.Errorf("nothing here suits %s, which takes %s files", c.app.Name, strings.Join(c.app.Form.Accepts, ", "))
	case len(files) == 0:
		return nil, fmt.Errorf("there are no files here for %s", c.app.Name)
	case len(files) > maxFiles:
		return nil, fmt.Errorf("that is %d files, and one form takes up to %d; choose fewer", len(files), maxFiles)
	}
	submissions := make([]api.Submission, len(files))
	for i, file := range files {
		if submissions[i], err = c.compose(file); err != nil {
			return nil, err
		}
	}
	return submissions, nil
}

// read checks the form's app, preset and values.
func (c *composer) read(order api.Order) error {
	source, err := c.Library.Find(descriptors.KindApp, order.App)
	if err != nil {
		return err
	}
	if c.app, err = c.Library.App(order.App); err != nil {
		return err
	}
	c.origin.Confined = !source.Shipped
	presets := presetsOf(c.app)
	at := slices.IndexFunc(presets, func(preset descriptors.Preset) bool { return preset.Name == order.Preset })
	if at < 0 {
		return fmt.Errorf("%s has no preset %q; pick another", order.App, order.Preset)
	}
	c.preset = presets[at]
	if info, err := os.Stat(order.Folder); order.Folder != "" && (err != nil || !info.IsDir() || !filepath.IsAbs(order.Folder)) {
		return fmt.Errorf("there is no folder %s; choose another", order.Folder)
	}
	program, _ := c.program(c.app)
	c.scope = descriptors.Scope{"program": program, "typed": typedArguments}
	for _, entry := range c.preset.Parameters {
		shown, given := order.Values[entry.Name]
		if !given {
			shown = entry.Value.Default
		}
		value, err := entry.Value.Read(shown)
		if err != nil {
			return err
		}
		if entry.Value.File {
			if !filepath.IsAbs(value) || !isFile(value) {
				return fmt.Errorf("there is no file %s; choose one for “%s”", value, entry.Value.Label)
			}
			c.origin.Reads = append(c.origin.Reads, value)
		}
		c.scope[entry.Name] = value
	}
	return nil
}

func typedArguments(text, input, output string) ([]string, error) {
	words, err := shellquote.Split(text)
	marks := strings.NewReplacer("INPUT", input, "OUTPUT", output)
	for i, word := range words {
		words[i] = marks.Replace(word)
	}
	return words, err
}

func (c *composer) compose(file string) (none api.Submission, err error) {
	home, name := filepath.Dir(file), filepath.Base(file)
	dir := home
	if !c.preset.Beside() {
		dir = filepath.Clean(cmp.Or(c.origin.Order.Folder, home))
	}
	scope := c.scope.With(descriptors.Scope{"file": file})
	if dir == home {
		scope["file"] = asArgument(name)
	}
	output, err := c.reserveOutput(dir, scope)
	if err != nil {
		return none, err
	}
	scope["output"] = asArgument(output)
	argv, err := expression.Argv(c.preset.Run, scope)
	if err != nil {
		return none, err
	}
	if len(argv) == 0 || !slices.Contains(c.app.Programs, argv[0]) {
		return none, fmt.Errorf("the preset %q must run one of %s; correct its descriptor", c.preset.Name, strings.Join(c.app.Programs, ", "))
	}
	for _, path := range plan.Outputs(c.Library, argv, gridlet.Site{Dir: dir, Env: c.Env}) {
		if _, err := os.Lstat(path); err == nil {
			return none, errExists(path)
		}
	}
	origin := c.origin
	origin.Order.Paths, origin.Output = []string{file}, filepath.Join(dir, output)
	return api.Submission{Argv: argv, Dir: dir, Env: c.Env, Umask: origin.Order.Umask, Detach: true, Origin: &origin}, nil
}

// reserveOutput picks a name for the output that nothing else has, by adding a number if need be.
func (c *composer) reserveOutput(dir string, scope descriptors.Scope) (string, error) {
	wanted, err := c.preset.Output.Expand(scope)
	if err != nil {
		return "", err
	}
	if !filepath.IsLocal(wanted) || filepath.Base(wanted) != wanted || strings.HasPrefix(wanted, ".") {
		return "", fmt.Errorf("the result can't be named %q; it needs a plain name that doesn't start with a dot", wanted)
	}
	for name, number := wanted, 2; ; number++ {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err != nil && !slices.Contains(c.reserved, path) {
			c.reserved = append(c.reserved, path)
			return name, nil
		}
		if c.preset.Beside() {
			return "", errExists(path)
		}
		name = fmt.Sprintf("%s-%d%s", strings.TrimSuffix(wanted, filepath.Ext(wanted)), number, filepath.Ext(wanted))
	}
}

func errExists(path string) error {
	return fmt.Errorf("%s is there already, and Zing won't replace it; move or rename it first", filepath.Base(path))
}

// asArgument keeps a file's name from being read as an option or an address.
func asArgument(name string) string {
	if strings.IndexAny(name, "-+@") == 0 || strings.ContainsAny(name, ":=") {
		return "./" + name
	}
	return name
}
