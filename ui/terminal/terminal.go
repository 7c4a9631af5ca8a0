// Package terminal is the `zing` command: a client of the local API.
package terminal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"zing/agent/api"
	"zing/agent/home"
)

// Agents starts agents in this process. The program's main supplies it, so the terminal needs none of their code.
type Agents struct {
	// Serve runs an agent until ctx ends.
	Serve func(ctx context.Context, at home.Home, options api.AgentOptions) error
	// Embed starts an agent that serves only this process, until stop is called.
	Embed func(ctx context.Context, at home.Home) (client *api.Client, stop func(), err error)
}

// cli is what the commands share.
type cli struct {
	agents Agents
	home   home.Home
	// These are set once an embedded agent runs.
	embedded     *api.Client
	stopEmbedded func()
}

// exitCode ends the program with a code and no further message.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// Main runs one command line and returns its exit code.
func Main(args []string, agents Agents) int {
	defer prepareConsole()()
	c := &cli{agents: agents}
	root := c.rootCommand()
	root.SetArgs(withRun(root, args))
	err := root.ExecuteContext(context.Background())
	if c.stopEmbedded != nil {
		c.stopEmbedded()
	}
	var code exitCode
	switch {
	case err == nil:
		return 0
	case errors.As(err, &code):
		return int(code)
	}
	say("%v", err)
	return 1
}

// withRun reads `zing APP ARGS…` as `zing run APP ARGS…`.
func withRun(root *cobra.Command, args []string) []string {
	own := []string{"help", "completion", "-h", "--help", "--version", cobra.ShellCompRequestCmd, cobra.ShellCompNoDescRequestCmd}
	for _, command := range root.Commands() {
		own = append(append(own, command.Name()), command.Aliases...)
	}
	if len(args) == 0 || slices.Contains(own, args[0]) {
		return append([]string{}, args...) // Cobra takes nil to mean the process's own arguments.
	}
	return append([]string{"run"}, args...)
}

// Commands returns every command, for writing the manual. They can't be run.
func Commands() *cobra.Command { return new(cli).rootCommand() }

func (c *cli) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "zing",
		Short: "Run a command sooner, on the idle machines of your circle",
		Long: `Zing runs a command sooner, on the idle machines of your circle.
Put "zing" before it: the files, the output and the exit code stay the same.`,
		Example: `  zing ffmpeg -i in.mp4 out.mkv
  zing each -- flac {} ::: *.wav`,
		Version:      version,
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) (err error) {
			if command.Name() != "agent" {
				hurry()
			}
			c.home, err = home.Find()
			return err
		},
	}
	root.Flags().Bool("version", false, "show the version") // Cobra's own would take -v too.
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
	})
	for _, group := range c.commands() {
		id := strings.ToLower(group.title)
		root.AddGroup(&cobra.Group{ID: id, Title: group.title + ":"})
		for _, command := range group.commands {
			command.GroupID = id
			root.AddCommand(command)
		}
	}
	return root
}

// hurry collects garbage less often for as long as a quick command lasts, which saves it a fifth of its time.
func hurry() {
	const percent, quick = 800, 100 * time.Millisecond
	usual := debug.SetGCPercent(percent)
	time.AfterFunc(quick, func() { debug.SetGCPercent(usual) })
}

// running returns a client for the agent that runs on this home. Its calls fail with api.ErrNoAgent if none does.
func (c *cli) running() *api.Client { return api.NewClient(c.home.Socket()) }

// anyAgent returns a client for the running agent, or else for one that lasts as long as this command.
func (c *cli) anyAgent(ctx context.Context) (*api.Client, error) {
	if c.embedded != nil {
		return c.embedded, nil
	}
	client := c.running()
	if err := client.Reach(ctx); !errors.Is(err, api.ErrNoAgent) {
		return client, err
	}
	client, stop, err := c.agents.Embed(ctx, c.home)
	if c.stopEmbedded = stop; err == nil {
		c.embedded = client
	}
	return client, err
}

// ask makes one call, to the running agent or to an embedded one.
func ask[Request, Reply any](ctx context.Context, c *cli, endpoint api.Endpoint[Request, Reply], request Request) (reply Reply, err error) {
	client, err := c.anyAgent(ctx)
	if err != nil {
		return reply, err
	}
	return endpoint.Call(ctx, client, request)
}

// say prints a message of Zing's own.
func say(format string, args ...any) { fmt.Fprint(os.Stderr, message(format, args...)) }

func message(format string, args ...any) string {
	lines := strings.Split(fmt.Sprintf(format, args...), "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return "zing: " + strings.Join(lines, "\n      ") + "\n"
}

// untilInterrupted lets a command clear up before a signal ends it.
func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, stopSignals...)
}
