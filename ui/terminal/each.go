package terminal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"zing/agent/api"
	"zing/gridlet/each"
)

const (
	// feedValues and feedBytes bound the values from standard input that one call carries.
	feedValues, feedBytes = 4096, 256 << 10
	// labelWords is how many words of a long command line name its job.
	labelWords = 24
)

func (c *cli) eachCommand() *cobra.Command {
	var flags jobFlags
	var options each.Options
	command := &cobra.Command{
		Use:   "each [flags] -- CMD ARGS… [::: VALUES…] [:::: FILE]",
		Short: "Run a command once for each value",
		Long: `Run a command once for each value, as GNU parallel does, but with no shell.

Values follow ::: or are the lines of a file after ::::, or else of standard input.
Several lists multiply, and a quoted '{1..1000}' counts without being listed.

  {}    the value, appended if no word has one     {#}   the task's number
  {.}   without its extension                      {/}   without its folder
  {/.}  without either                             {//}  its folder
  {2}   the value from the second list; also {2.} {2/} and so on

Files that the words name travel with the task, and files that it writes come back.
Output is printed in input order. The exit code is the number of failed tasks, 101 at most.
Peers run your own program if their owners have typed "zing allow --any", and else those that they allow by name.`,
		Example: `  zing each -- flac {} ::: *.wav
  zing each -- python3 sim.py --rate {1} --seed {2} ::: 0.1 0.5 ::: '{1..500}'
  find . -name '*.log' -print0 | zing each -0 -- xz`,
		Args: needsCommand,
		RunE: func(command *cobra.Command, args []string) error {
			label := args
			if len(args) > labelWords {
				label = append(slices.Clone(args[:labelWords]), "…")
			}
			submission, err := flags.build(label)
			if err != nil {
				return err
			}
			options.Dir, options.Path = submission.Dir, os.Getenv("PATH")
			options.Stdin, options.Gather = os.Stdin, submission.Detach || submission.Needs.Together || len(submission.Fallback) > 0
			options.Fallback, submission.Fallback = submission.Fallback, nil
			if submission.Each, err = each.Parse(expandValues(args), options); err != nil {
				return err
			}
			var feed feeder
			if submission.Each.Stream {
				if isTerminal(os.Stdin) {
					say("reading values from the keyboard, one a line; end with Ctrl-D")
				}
				feed = func(ctx context.Context, client *api.Client, id string) error {
					return feedStdin(ctx, client, id, options.Null)
				}
			}
			return c.submit(command.Context(), submission, flags.quiet, feed)
		},
	}
	flags.add(command)
	flags.addFallback(command)
	own := command.Flags()
	own.BoolVar(&flags.submission.Needs.Together, "together", false, "start all tasks at once, when there are slots for all")
	own.StringArrayVar(&options.With, "with", nil, "send this file or folder to every task, read-only (`path`, repeatable)")
	own.StringArrayVar(&options.Variables, "env", nil, "let this variable travel to peers (`name`, repeatable)")
	own.BoolVarP(&options.Null, "null", "0", false, "values in files and standard input end with a NUL, not a newline")
	own.IntVar(&options.Copies, "copies", 0, "run `N` copies of the command, or of each task; {#} numbers them")
	own.StringVar(&options.Joblog, "joblog", "", "log each task to this `file`, or append to +file")
	own.StringVar(&options.Halt, "halt", "", "stop early by a `rule` such as now,fail=1 or soon,fail=10% or now,success=1")
	own.StringVar(&options.Timeout, "timeout", "", "fail a task that runs longer than this `time`, such as 90 or 1h30m")
	own.BoolP("keep-order", "k", true, "print output in input order, as is always done")
	return command
}

// feedStdin passes on each value as soon as it is read, in batches when they come faster than that.
func feedStdin(ctx context.Context, client *api.Client, id string, null bool) error {
	values := make(chan string, feedValues)
	var readErr error // set before values is closed
	go func() {
		defer close(values)
		for value, err := range each.Values(os.Stdin, null) {
			if readErr = err; err != nil {
				return
			}
			select {
			case values <- value:
			case <-ctx.Done():
				return
			}
		}
	}()
	for batch := (api.Values{ID: id, More: true}); batch.More; batch.Offset += len(batch.Values) {
		batch.Values = nil
		for size := 0; batch.More && size < feedBytes && len(batch.Values) < feedValues && (batch.Values == nil || len(values) > 0); {
			var value string
			if value, batch.More = <-values; batch.More {
				batch.Values, size = append(batch.Values, value), size+len(value)
			}
		}
		if !batch.More && readErr != nil {
			return fmt.Errorf("standard input: %w", readErr)
		}
		_, err := api.Feed.Call(ctx, client, batch)
		for errors.Is(err, api.ErrNoAgent) && awaitAgent(ctx, client) == nil {
			_, err = api.Feed.Call(ctx, client, batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
