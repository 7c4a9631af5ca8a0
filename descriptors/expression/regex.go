package expression

import "regexp"

// Regex is a regular expression in RE2 syntax, which runs in linear time.
type Regex string

var patterns = cache[*regexp.Regexp]{build: regexp.Compile}

// Validate reports a syntax error.
func (r Regex) Validate() error {
	_, err := patterns.get(string(r))
	return err
}

// Compiled returns the cached program. An invalid Regex, which no descriptor can hold, matches nothing.
func (r Regex) Compiled() *regexp.Regexp {
	pattern, err := patterns.get(string(r))
	if err != nil {
		return regexp.MustCompile(`[^\s\S]`)
	}
	return pattern
}

// Whole returns a Regex that matches only if r matches all of the text.
func (r Regex) Whole() Regex { return `\A(?:` + r + `)\z` }
