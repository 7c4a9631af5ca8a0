// Command manual writes a man page for each of zing's commands into the folder that it is given.
package main

import (
	"log"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"zing/ui/terminal"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manual FOLDER")
	}
	root := terminal.Commands()
	root.InitDefaultCompletionCmd()
	root.DisableAutoGenTag = true
	keepTables(root)
	if err := doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "Zing " + root.Version, Manual: "Zing manual"}, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

// keepTables deepens the indented lines of help, which is read as Markdown, so that they stay as laid out.
func keepTables(command *cobra.Command) {
	command.Long = strings.ReplaceAll(command.Long, "\n  ", "\n    ")
	for _, child := range command.Commands() {
		keepTables(child)
	}
}
