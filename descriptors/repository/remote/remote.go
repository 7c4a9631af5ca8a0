// Package remote reads the descriptors of a git repository or a folder.
package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"zing/descriptors"
	"zing/descriptors/repository"
)

// Limits on one repository.
const (
	maxDownload = 256 << 20
	maxEntries  = 200_000
	maxFiles    = 5_000
	maxBytes    = 64 << 20
	// maxFileSize is one more than a descriptor may have, so that reading it says why it is refused.
	maxFileSize = 1<<20 + 1
	timeout     = 5 * time.Minute
)

// library, if a repository has that folder, is the only one that is read.
const library = "descriptors/library"

// Name suggests a name for the repository at a location.
func Name(location string) string {
	location = strings.TrimSuffix(repository.Redact(location), "?"+repository.Mask)
	name := strings.TrimSuffix(strings.TrimRight(strings.TrimSuffix(strings.TrimRight(location, "/"), ".git"), "/"), ".git")
	name = strings.TrimPrefix(name[strings.LastIndexAny(name, "/:")+1:], repository.Mask+"@")
	return strings.Trim(descriptors.Regex(`[^\pL\pN_.+-]+`).Compiled().ReplaceAllString(name, "-"), "_.+-")
}

// Fetch returns the files that may be descriptors. A folder, given by its absolute path, is read
// as it is. A URL or a bare repository gives its default branch, and that commit's id.
func Fetch(ctx context.Context, location, scratch string) (files []repository.File, commit string, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	c := &collector{ctx: ctx, others: map[string]opener{}}
	endpoint, err := transport.NewEndpoint(location)
	switch {
	case filepath.IsAbs(location):
		commit, err = c.readLocal(location, isBare(location))
	case err != nil:
		err = errors.New("it is not a URL")
	case endpoint.Protocol != "file":
		commit, err = c.clone(location, scratch)
	case strings.HasPrefix(location, "file://"):
		commit, err = c.readLocal(endpoint.Path, true)
	default:
		err = errors.New("it is neither a folder nor the URL of a git repository")
	}
	if err != nil {
		return nil, "", fmt.Errorf("can't read %s: %s", repository.Redact(location), repository.Scrub(err.Error(), location))
	}
	return c.files, commit, nil
}

func isBare(dir string) bool {
	_, errHead := os.Stat(filepath.Join(dir, "HEAD"))
	_, errObjects := os.Stat(filepath.Join(dir, "objects"))
	return errHead == nil && errObjects == nil
}

// collector collects files within the limits.
type collector struct {
	ctx           context.Context
	files         []repository.File
	entries, size int
	// others holds a way to open each regular file that is no descriptor, since it may be a script of one.
	others map[string]opener
	// buffer grows once, so that each file costs only its own size.
	buffer bytes.Buffer
}

type opener func() (io.ReadCloser, error)

var errTooLarge = fmt.Errorf("a repository may have %d files, of which %d with %d MiB may be YAML, XML or scripts", maxEntries, maxFiles, maxBytes>>20)

// visit is called for every name, and opens only those of descriptors.
func (c *collector) visit(name string, regular bool, open opener) error {
	if c.entries++; c.entries > maxEntries || len(c.files) > maxFiles {
		return errTooLarge
	}
	if !regular || slices.ContainsFunc(strings.Split(name, "/"), isSkipped) {
		return c.ctx.Err()
	}
	if !descriptors.IsFileName(path.Base(name)) {
		c.others[name] = open
		return c.ctx.Err()
	}
	data, err := c.read(open)
	c.files = append(c.files, repository.File{Path: name, Data: data})
	return err
}

func (c *collector) read(open opener) ([]byte, error) {
	if c.size > maxBytes {
		return nil, errTooLarge
	}
	file, err := open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	c.buffer.Reset()
	_, err = c.buffer.ReadFrom(io.LimitReader(file, maxFileSize))
	c.size += c.buffer.Len()
	return bytes.Clone(c.buffer.Bytes()), err
}

// addScripts runs once every name has been visited. A descriptor that lacks a script says so when it is loaded.
func (c *collector) addScripts() error {
	for i, file := range c.files {
		if !bytes.Contains(file.Data, []byte("scripts")) {
			continue
		}
		c.files[i].Scripts = descriptors.NewSource(file.Path, file.Data).WithScripts(func(name string) ([]byte, error) {
			if open := c.others[path.Join(path.Dir(file.Path), name)]; open != nil {
				return c.read(open)
			}
			return nil, fs.ErrNotExist
		}).Scripts()
		if c.size > maxBytes {
			return errTooLarge
		}
	}
	return c.ctx.Err()
}

func isSkipped(name string) bool {
	return name == "testdata" || name != "." && strings.HasPrefix(name, ".")
}

func (c *collector) readLocal(dir string, committed bool) (commit string, err error) {
	if committed {
		opened, err := git.PlainOpen(dir)
		if err != nil {
			return "", err
		}
		return c.readHead(opened)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	top := "."
	if info, err := root.Stat(library); err == nil && info.IsDir() {
		top = library
	}
	err = fs.WalkDir(root.FS(), top, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && name != top && isSkipped(entry.Name()) {
			return fs.SkipDir
		}
		return c.visit(name, entry.Type().IsRegular(), func() (io.ReadCloser, error) { return root.Open(name) })
	})
	if err != nil {
		return "", err
	}
	return "", c.addScripts()
}

// clone keeps the download on disk, and checks out nothing.
func (c *collector) clone(location, scratch string) (commit string, err error) {
	dir, err := os.MkdirTemp(scratch, "clone")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	storage := boundedStorage{filesystem.NewStorageWithOptions(osfs.New(dir), cache.NewObjectLRU(4*cache.MiByte), filesystem.Options{LargeObjectThreshold: maxFileSize})}
	defer storage.Close()
	cloned, err := git.CloneContext(c.ctx, storage, nil, &git.CloneOptions{URL: location, Depth: 1, SingleBranch: true, Tags: git.NoTags})
	if err != nil {
		return "", err
	}
	return c.readHead(cloned)
}

func (c *collector) readHead(from *git.Repository) (string, error) {
	head, err := from.Head()
	if err != nil {
		return "", fmt.Errorf("it has no commit: %w", err)
	}
	commit, err := from.CommitObject(head.Hash())
	if err != nil {
		return "", err
	}
	tree, err := commit.Tree()
	if err != nil {
		return "", err
	}
	top := "."
	if inner, err := tree.Tree(library); err == nil {
		tree, top = inner, library
	}
	walker := object.NewTreeWalker(tree, true, nil)
	defer walker.Close()
	for {
		name, entry, err := walker.Next()
		if errors.Is(err, io.EOF) {
			return head.Hash().String(), c.addScripts()
		}
		if err == nil {
			err = c.visit(path.Join(top, name), entry.Mode.IsFile() && entry.Mode != filemode.Symlink, func() (io.ReadCloser, error) {
				blob, err := from.BlobObject(entry.Hash)
				if err != nil {
					return nil, err
				}
				return blob.Reader()
			})
		}
		if err != nil {
			return "", err
		}
	}
}

// boundedStorage stops a download that is too large.
type boundedStorage struct{ *filesystem.Storage }

func (s boundedStorage) PackfileWriter() (io.WriteCloser, error) {
	pack, err := s.Storage.PackfileWriter()
	return &boundedPack{WriteCloser: pack}, err
}

type boundedPack struct {
	io.WriteCloser
	size int
}

func (p *boundedPack) Write(data []byte) (int, error) {
	if p.size += len(data); p.size > maxDownload {
		return 0, fmt.Errorf("its latest commit is over the limit of %d MiB", maxDownload>>20)
	}
	return p.WriteCloser.Write(data)
}
