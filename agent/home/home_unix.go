//go:build unix

package home

import (
	"errors"
	"os"
	"path/filepath"
)

func usual() (Home, error) {
	config, configErr := os.UserConfigDir()
	cache, cacheErr := os.UserCacheDir()
	return Home{Data: filepath.Join(config, "zing"), Cache: filepath.Join(cache, "zing")}, errors.Join(configErr, cacheErr)
}

func makePrivate(dir string) error { return os.MkdirAll(dir, 0o700) }
