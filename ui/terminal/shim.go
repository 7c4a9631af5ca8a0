package terminal

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"early.zing/call"
	"github.com/spf13/cobra"

	"zing/agent/shims"
	"zing/descriptors"
)

// Arguments returns the command line that a process's own stands for, and takes the shims off PATH.
func Arguments(argv []string) []string {
	shimmed := call.Shimmed(argv)
	if call.DropShims(); shimmed != nil {
		return append([]string{"run", "--quiet", "--"}, shimmed...)
	}
	return argv[1:]
}

func (c jobCommands) shimCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "shim [PROGRAM…]",
		Short: "Make a folder of shims that send other programs' calls of an app through Zing",
		Long: `Make a folder of shims, and print its name. With it first on PATH, a script or a program
that calls one of them goes through Zing. With no PROGRAM, all compilers, build tools and described apps that are installed get one.`,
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
			err = shims.Make(folder, programs)
		}
		if err == nil {
			_, err = fmt.Println(folder)
		}
		return err
	}
	return command
}

func shimmable(library *descriptors.Library, named []string) ([]string, error) {
	if len(named) == 0 {
		return shims.Installed(library, os.Getenv("PATH"), shims.All), nil
	}
	for _, name := range named {
		if _, err := exec.LookPath(name); name == "zing" || filepath.Base(name) != name || err != nil && !slices.Contains(shims.Described(library), name) {
			return nil, fmt.Errorf("%q is not the name of a program on PATH, other than Zing itself", name)
		}
	}
	return named, nil
}
