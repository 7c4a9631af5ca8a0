//go:build !linux

package outputs

import (
	"errors"
	"os"
)

func openNameless(string) (*os.File, string) { return nil, "" }

func giveName(string, string) error { return errors.ErrUnsupported }
