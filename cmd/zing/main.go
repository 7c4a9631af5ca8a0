// Command zing runs commands on the idle machines of a circle, and is each machine's agent.
package main

import (
	"os"

	_ "early.zing/hook"

	"zing/agent"
	"zing/agent/sandbox"
	"zing/ui/terminal"
)

func main() {
	sandbox.Init()
	os.Exit(terminal.Main(terminal.Arguments(os.Args), terminal.Agents{Serve: agent.Serve, Embed: agent.Embed}))
}
