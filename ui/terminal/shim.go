package terminal

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"zing/descriptors"
)

// shimMark is the file by which a folder of shims is known.
const shimMark = ".zing-shims"

func isShimFolder(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, shimMark))
	return err == nil
}

// Shimmed reports whether a process was started through a shim, given its first argument.
func Shimmed(self string) bool {
	if filepath.Base(self) == "zing" {
		return false
	}
	if filepath.Base(self) != self {
		return isShimFolder(filepath.Dir(self))
	}
	// Whatever is first on PATH by now, this program goes by the app's name only through a shim.
	return slices.ContainsFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		_, err := os.Lstat(filepath.Join(dir, self))
		return err == nil && isShimFolder(dir)
	})
}

// Arguments returns the command line that a process's own stands for. It takes the shims off
// PATH, so that neither a job nor an agent ever finds one in place of the app.
func Arguments(argv []string) []string {
	args := argv[1:]
	if Shimmed(argv[0]) {
		args = append([]string{"run", "--quiet", "--", filepath.Base(argv[0])}, args...)
	}
	path := filepath.SplitList(os.Getenv("PATH"))
	if kept := slices.DeleteFunc(slices.Clone(path), isShimFolder); len(kept) < len(path) {
		os.Setenv("PATH", strings.Join(kept, string(filepath.ListSeparator)))
	}
	return args
}

func (c *cli) shimCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "shim [PROGRAM…]",
		Short: "Make a folder of links that send other programs' calls of an app through Zing",
		Long: `Make a folder of links, and print its name. With it first on PATH, a script or a program
that calls one of them goes through Zing. With no PROGRAM, all described apps that are installed get a link.`,
		Example: `  PATH="$(zing shim):$PATH" ./nightly.sh`,
	}
	dir := command.Flags().String("dir", "", "the `folder` to make (default: shims, in Zing's home)")
	command.RunE = func(_ *cobra.Command, programs []string) error {
		folder, err := filepath.Abs(cmp.Or(*dir, filepath.Join(c.home.Data, "shims")))
		if err == nil {
			err = c.home.Create()
		}
		if err == nil {
			programs, err = shimmable(descriptors.NewLibrary(c.home.Descriptors()), programs)
		}
		if err == nil {
			err = makeShims(folder, programs)
		}
		if err == nil {
			_, err = fmt.Println(folder)
		}
		return err
	}
	return command
}

func shimmable(library *descriptors.Library, named []string) ([]string, error) {
	var described []string
	for _, app := range library.Apps() {
		described = append(described, app.Programs...)
	}
	for _, name := range named {
		if _, err := exec.LookPath(name); name == "zing" || filepath.Base(name) != name || err != nil && !slices.Contains(described, name) {
			return nil, fmt.Errorf("%q is not the name of a program on PATH, other than Zing itself", name)
		}
	}
	if len(named) > 0 {
		return named, nil
	}
	// A link for a missing app would make scripts think that it is there.
	return slices.DeleteFunc(described, func(name string) bool {
		_, err := exec.LookPath(name)
		return err != nil || filepath.Base(name) != name || name == "zing"
	}), nil
}

// makeShims leaves the folder with just these links. It won't take over one that has other uses.
func makeShims(folder string, programs []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	if len(entries) > 0 && !isShimFolder(folder) {
		return fmt.Errorf("%s holds other files; give --dir a new or empty folder", folder)
	}
	err = os.WriteFile(filepath.Join(folder, shimMark), nil, 0o666)
	for _, entry := range entries {
		link := filepath.Join(folder, entry.Name())
		if target, notLink := os.Readlink(link); notLink == nil && (target != self || !slices.Contains(programs, entry.Name())) {
			err = errors.Join(err, os.Remove(link))
		}
	}
	for _, name := range programs {
		if linkErr := os.Symlink(self, filepath.Join(folder, name)); !errors.Is(linkErr, os.ErrExist) {
			err = errors.Join(err, linkErr)
		}
	}
	return err
}
