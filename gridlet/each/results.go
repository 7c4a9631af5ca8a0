package each

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"zing/gridlet"
	"zing/gridlet/outputs"
)

func checkResults(typed string) error {
	if slices.Contains([]string{".csv", ".tsv", ".json"}, strings.ToLower(path.Ext(typed))) {
		return errors.New("--results takes a folder or a name with a replacement string, not a table; --joblog writes one")
	}
	return nil
}

// resultPaths names the files for a task's standard output, standard error and number, as GNU parallel does.
func (t *tasks) resultPaths(r row) [3]string {
	name := t.results.text(r)
	if !t.results.varies() {
		name += "/" + t.resultFolder(r) + "/"
	}
	if strings.HasSuffix(name, "/") {
		return [3]string{name + "stdout", name + "stderr", name + "seq"}
	}
	return [3]string{name, name + ".err", name + ".seq"}
}

// resultFolder is NAME/VALUE for each value, in the order of the names.
func (t *tasks) resultFolder(r row) string {
	values, names := r.values, t.spec.Columns.Words()
	if len(values) == 0 {
		values = []string{strconv.Itoa(r.number)}
	}
	escape := func(text string) string {
		if text = strings.NewReplacer(`\`, `\\`, "/", `\_`).Replace(text); text == "." || text == ".." {
			return `\` + text
		}
		return text[:min(len(text), 255)]
	}
	var parts []string
	for i, value := range values {
		name := strconv.Itoa(i + 1)
		if i < len(names) {
			name = names[i]
		}
		parts = append(parts, escape(name)+"/"+escape(value))
	}
	slices.SortStableFunc(parts[:min(len(names), len(parts))], func(a, b string) int { return strings.Compare(path.Dir(a), path.Dir(b)) })
	return strings.Join(parts, "/")
}

// saveResults writes a task's output to its files, in place of printing it.
func saveResults(where folder, paths [3]string, out *printout, umask fs.FileMode) error {
	for i, stream := range []gridlet.Output{out.stdout, out.stderr, {Inline: []byte(strconv.Itoa(out.number))}} {
		err := outputs.Write(where.path(paths[i]), umask, func(w io.Writer) error { return printStream(w, stream, out.staged) })
		if err != nil {
			return fmt.Errorf("--results: %w", err)
		}
	}
	out.stdout, out.stderr = gridlet.Output{}, gridlet.Output{}
	return nil
}
