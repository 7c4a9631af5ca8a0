package terminal

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is the release's, which also names its packages.
const version = "0.2.0"

type build struct {
	Version string `json:"version"`
	// Commit is empty if the source came without its history.
	Commit string `json:"commit"`
	Go     string `json:"go"`
	OS     string `json:"os"`
	Arch   string `json:"arch"`
}

func versionCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "version", Short: "Show the version of this program", Args: cobra.NoArgs,
		PersistentPreRun: func(*cobra.Command, []string) {}, // It needs no home.
	}
	return showing(command, func(*cobra.Command, []string) (build, error) { return thisBuild(), nil }, printBuild)
}

func thisBuild() build {
	b := build{Version: version, Go: runtime.Version(), OS: runtime.GOOS, Arch: runtime.GOARCH}
	if info, found := debug.ReadBuildInfo(); found {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				b.Commit = setting.Value
			}
		}
	}
	return b
}

func printBuild(w io.Writer, b build) {
	fmt.Fprintf(w, "zing %s (%s/%s, %s", b.Version, b.OS, b.Arch, b.Go)
	if b.Commit != "" {
		fmt.Fprintf(w, ", commit %.12s", b.Commit)
	}
	fmt.Fprintln(w, ")")
}
