package plan

import (
	"bufio"
	"io"
	"os"
	"path/filepath"

	"zing/descriptors"
	"zing/formats/raster"
)

// maxLine bounds a line of an output that is rewritten.
const maxLine = 64 << 20

// rewrite makes a piece's file read as that part of the plain command's output would. It leaves the stored result alone.
func (j *job) rewrite(t *target, file resultFile) (resultFile, error) {
	if t.output.Prefix == "" && len(t.output.Rewrite)+len(t.output.Texts) == 0 {
		return file, nil
	}
	scope := file.scope.With(j.splitter.describe(t.part))
	prefix, err := t.output.Prefix.Expand(scope)
	if err != nil {
		return file, err
	}
	source, err := os.Open(file.path)
	if err != nil {
		return file, err
	}
	defer source.Close()
	file.path = filepath.Join(j.site.Scratch, neutralName("rewritten", j.staging.next(), t.from))
	return file, writeFile(file.path, func(w io.Writer) error {
		if len(t.output.Texts) > 0 {
			return replaceTexts(w, source, t.output.Texts, scope)
		}
		// The writer keeps its first error for Flush.
		out := bufio.NewWriter(w)
		_, _ = out.WriteString(prefix)
		lines := bufio.NewScanner(source)
		lines.Buffer(nil, maxLine)
		lines.Split(scanWholeLines)
		for lines.Scan() {
			line := lines.Text()
			for _, rule := range t.output.Rewrite {
				if line, err = rewriteLine(line, rule, scope); err != nil {
					return err
				}
			}
			_, _ = out.WriteString(line)
		}
		if err := lines.Err(); err != nil {
			return err
		}
		return out.Flush()
	})
}

func replaceTexts(w io.Writer, image io.Reader, texts descriptors.Named[descriptors.Template], scope descriptors.Scope) (err error) {
	values := map[string]string{}
	for _, entry := range texts {
		if values[entry.Name], err = entry.Value.Expand(scope); err != nil {
			return err
		}
	}
	return raster.ReplaceText(w, image, values)
}

// scanWholeLines keeps each line's ending.
func scanWholeLines(data []byte, atEOF bool) (int, []byte, error) {
	length, _, err := bufio.ScanLines(data, atEOF)
	if length == 0 {
		return 0, nil, err
	}
	return length, data[:length], err
}

// rewriteLine replaces the first group of the first match, or the match itself.
func rewriteLine(line string, rule descriptors.Rewrite, scope descriptors.Scope) (string, error) {
	at := rule.Find.Compiled().FindStringSubmatchIndex(line)
	if len(at) > 2 {
		at = at[2:]
	}
	if at == nil || at[0] < 0 {
		return line, nil
	}
	scope["value"] = line[at[0]:at[1]]
	text, err := rule.To.Expand(scope)
	return line[:at[0]] + text + line[at[1]:], err
}
