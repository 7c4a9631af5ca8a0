package expression

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"
)

// maxText bounds the text that one of the functions below may return, if it is longer than what it was given.
const maxText = 1 << 20

var errTextTooLong = fmt.Errorf("the text would grow to more than %d bytes", maxText)

type function struct {
	call      func(...any) (any, error)
	signature any
}

// functions are those that every expression has, besides expr's own.
var functions = sync.OnceValue(func() map[string]function {
	return map[string]function{
		"base":    onPath(path.Base),
		"dir":     onPath(path.Dir),
		"ext":     onPath(path.Ext),
		"stem":    onPath(func(p string) string { return withoutExt(path.Base(p)) }),
		"noext":   onPath(withoutExt),
		"div":     {divide, new(func(any, any) int)},
		"pad":     {pad, new(func(any, any) string)},
		"sprintf": {sprintf, new(func(string, ...any) string)},
		"capture": {capture, new(func(string, string) string)},
		"findAll": {findAll, new(func(string, string) []string)},
		"sub":     {substitute, new(func(string, string, string) string)},
	}
})

func withoutExt(p string) string { return strings.TrimSuffix(p, path.Ext(p)) }

func onPath(part func(string) string) function {
	return function{func(args ...any) (any, error) {
		p, err := toText(args[0])
		return part(p), err
	}, new(func(string) string)}
}

// divide rounds toward zero, where the / operator gives a fraction.
func divide(args ...any) (any, error) {
	a, errA := toInt(args[0])
	b, errB := toInt(args[1])
	if err := errors.Join(errA, errB); err != nil {
		return nil, err
	}
	if b == 0 {
		return nil, errors.New("division by zero")
	}
	return a / b, nil
}

func pad(args ...any) (any, error) {
	number, errNumber := toInt(args[0])
	width, errWidth := toInt(args[1])
	if err := errors.Join(errNumber, errWidth); err != nil {
		return nil, err
	}
	return sprintf(fmt.Sprintf("%%0%dd", max(width, 0)), number)
}

// sprintf fits each value to its verb, so that %d takes 4/2 and a wrong value is an error.
func sprintf(args ...any) (any, error) {
	format, err := toText(args[0])
	if err != nil {
		return nil, err
	}
	values := args[1:]
	var text strings.Builder
	for {
		before, rest, found := strings.Cut(format, "%")
		text.WriteString(before)
		if !found {
			break
		}
		verb := Regex(`^[-+ 0#]*\d{0,3}(\.\d{1,3})?[dxXobfegsvq%]`).Compiled().FindString(rest)
		format = rest[len(verb):]
		switch {
		case verb == "":
			return nil, fmt.Errorf("sprintf can't read %%%.8s", rest)
		case verb == "%":
			text.WriteByte('%')
			continue
		case len(values) == 0:
			return nil, errors.New("sprintf has too few values")
		case text.Len() > maxText:
			return nil, errTextTooLong
		}
		value, err := fitVerb(verb[len(verb)-1], values[0])
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(&text, "%"+verb, value)
		values = values[1:]
	}
	if len(values) > 0 {
		return nil, errors.New("sprintf has too many values")
	}
	return text.String(), nil
}

func fitVerb(verb byte, value any) (any, error) {
	switch verb {
	case 's', 'v', 'q':
		return toText(value)
	case 'f', 'e', 'g':
		return toFloat(value)
	default:
		return toInt(value)
	}
}

func textAndPattern(args []any) (string, *regexp.Regexp, error) {
	text, errText := toText(args[0])
	source, errSource := toText(args[1])
	pattern, errPattern := patterns.get(source)
	return text, pattern, errors.Join(errText, errSource, errPattern)
}

// capture returns the first group of the first match, or the match if there are no groups.
func capture(args ...any) (any, error) {
	text, pattern, err := textAndPattern(args)
	if err != nil {
		return nil, err
	}
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[min(1, len(match)-1)], nil
	}
	return "", nil
}

func findAll(args ...any) (any, error) {
	text, pattern, err := textAndPattern(args)
	if err != nil {
		return nil, err
	}
	found := []string{}
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[min(1, len(match)-1)])
	}
	return found, nil
}

func substitute(args ...any) (any, error) {
	text, pattern, err := textAndPattern(args)
	replacement, errReplacement := toText(args[2])
	if err := errors.Join(err, errReplacement); err != nil {
		return nil, err
	}
	var out []byte
	end, groups := 0, strings.Count(replacement, "$")
	for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
		if len(out)+groups*(match[1]-match[0]) > max(len(text), maxText) {
			return nil, errTextTooLong
		}
		out = pattern.ExpandString(append(out, text[end:match[0]]...), replacement, text, match)
		end = match[1]
	}
	return string(out) + text[end:], nil
}
