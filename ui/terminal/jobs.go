package terminal

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"zing/agent/api"
	"zing/ui/wording"
)

func (c jobCommands) jobsCommand() *cobra.Command {
	command := &cobra.Command{Use: "jobs", Short: "List this machine's jobs, oldest first", Args: cobra.NoArgs}
	watch := command.Flags().Bool("watch", false, "go on, and print each job again when it changes")
	showing(command, func(command *cobra.Command, _ []string) ([]api.Job, error) {
		jobs, err := ask(command.Context(), c.cli, api.Jobs, api.Nothing{})
		for i := range jobs {
			jobs[i] = c.asItStands(jobs[i])
		}
		return jobs, err
	}, printJobs)
	list := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if !*watch {
			return list(command, args)
		}
		asJSON, _ := command.Flags().GetBool("json")
		return api.Watch.Call(command.Context(), c.running(), api.Nothing{}, func(job api.Job) error {
			if asJSON {
				return printJSON(job)
			}
			row(os.Stdout, jobCells(job)...)
			return nil
		})
	}
	return command
}

// asItStands corrects a job that was stored as running, if no agent is there to run it.
func (c jobCommands) asItStands(job api.Job) api.Job {
	if c.embedded != nil && job.State == api.Running {
		job.State, job.SecondsLeft = api.Waiting, 0
	}
	return job
}

func printJobs(w io.Writer, jobs []api.Job) {
	if len(jobs) == 0 {
		row(w, "No jobs yet. Put `zing` before a command to run one.")
		return
	}
	row(w, "ID", "STATE", "STARTED", "TIME", "COMMAND")
	for _, job := range jobs {
		row(w, jobCells(job)...)
	}
}

func jobCells(job api.Job) []string {
	return []string{job.ID, jobState(job), humanize.Time(job.Started), clock(job.Seconds), commandLine(job.Command, 60)}
}

func jobState(job api.Job) string {
	switch {
	case job.State == api.Waiting:
		return "waiting for an agent"
	case job.State == api.Failed:
		return fmt.Sprintf("failed (%d)", job.Exit)
	case job.Calls > 0:
		return string(job.State) + ", " + count(job.Calls, "call")
	case job.State.Ended() || job.Whole != "":
		return string(job.State)
	}
	return fmt.Sprintf("%s %d%%", job.State, int(100*job.Fraction))
}

func (c jobCommands) jobCommand() *cobra.Command {
	command := &cobra.Command{Use: "job", Short: "Show, follow, pause or cancel one job", Args: cobra.NoArgs, RunE: showHelp}
	show := showing(jobSubcommand("show", "Show a job, and why each peer was or wasn't used"),
		func(command *cobra.Command, args []string) (api.Job, error) {
			job, err := ask(command.Context(), c.cli, api.Show, args[0])
			return c.asItStands(job), err
		}, printJob)

	logs := jobSubcommand("logs", "Print a job's standard output and error")
	follow := logs.Flags().BoolP("follow", "f", false, "go on until the job ends, and show what a running task prints")
	logs.RunE = func(command *cobra.Command, args []string) error {
		return c.followJob(command.Context(), api.Following{ID: args[0], Once: !*follow, Drafts: *follow}, newDisplay(true))
	}

	wait := jobSubcommand("wait", "Wait for a job to end, and exit with its code")
	wait.RunE = func(command *cobra.Command, args []string) error {
		display := newDisplay(false)
		if err := c.followJob(command.Context(), api.Following{ID: args[0], Quiet: true}, display); err != nil {
			return err
		}
		return display.conclude()
	}

	command.AddCommand(c.retryCommand(), c.filesCommand(), show, logs, wait,
		c.steerCommand("pause", "Give a job's slots back, and keep its finished pieces", api.Pause),
		c.steerCommand("resume", "Go on with a paused job", api.Resume),
		c.steerCommand("cancel", "Stop a job everywhere, and remove what it has made so far", api.Cancel))
	return command
}

func showHelp(command *cobra.Command, _ []string) error { return command.Help() }

func jobSubcommand(name, short string) *cobra.Command {
	return &cobra.Command{Use: name + " ID", Short: short, Args: func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("`zing job %s` takes one job's id; `zing jobs` lists them", name)
		}
		return nil
	}}
}

func (c jobCommands) steerCommand(name, short string, endpoint api.Endpoint[string, api.Nothing]) *cobra.Command {
	command := jobSubcommand(name, short)
	command.RunE = func(command *cobra.Command, args []string) error {
		_, err := ask(command.Context(), c.cli, endpoint, args[0])
		return err
	}
	return command
}

func (c jobCommands) followJob(ctx context.Context, at api.Following, display *display) error {
	client, err := c.anyAgent(ctx)
	if err != nil {
		return err
	}
	defer display.clear()
	return api.Follow.Call(ctx, client, at, display.show)
}

func deadlineState(job api.Job) string {
	switch {
	case job.Seconds > job.Deadline.Sub(job.Started).Seconds():
		return ", missed"
	case job.State == api.Done:
		return ", met"
	case job.AtRisk && !job.State.Ended():
		return ", at risk"
	}
	return ""
}

func printJob(w io.Writer, job api.Job) {
	row(w, "Job", job.ID)
	row(w, "Command", commandLine(job.Command, 2000))
	row(w, "Folder", job.Dir)
	row(w, "State", jobState(job))
	elapsed := "Time"
	if job.State.Ended() && job.State != api.Waiting {
		elapsed = "Makespan"
	}
	row(w, elapsed, clock(job.Seconds)+", started "+humanize.Time(job.Started))
	if job.Efficiency > 0 {
		row(w, "Efficiency", fmt.Sprintf("%.0f%% of the offered slots' time went into results", 100*job.Efficiency))
	}
	if job.SharedBytesSent > 0 {
		row(w, "Shared", humanize.Bytes(uint64(job.SharedBytesSent))+" of shared inputs left this machine")
	}
	if job.Priority != 0 {
		row(w, "Priority", fmt.Sprint(job.Priority))
	}
	if !job.Deadline.IsZero() {
		row(w, "Deadline", job.Deadline.Local().Format(time.DateTime)+deadlineState(job))
	}
	if job.SecondsLeft > 0 {
		row(w, "Left", clock(job.SecondsLeft))
	}
	if job.Batch != nil {
		row(w, "Files", wording.BatchOutcome(*job.Batch))
		row(w, "Results", job.Batch.Folder)
	} else if job.Unit != "" && job.Whole == "" {
		row(w, "Work", count(job.Units, job.Unit)+", "+count(job.Gridlets, "gridlet")+" done")
	}
	for _, line := range [][]string{{"Ran whole", job.Whole}, {"Preview", job.Preview}, {"Error", job.Error}} {
		if line[1] != "" {
			row(w, line...)
		}
	}
	printView(w, job.View)
	if len(job.Steps) > 0 {
		row(w)
		printSteps(w, job.Steps)
	}
	if len(job.Peers) == 0 {
		return
	}
	row(w)
	row(w, "MACHINE", "GRIDLETS", "TIME", "SENT", "RECEIVED", "WHY")
	for _, peer := range job.Peers {
		row(w, peerName(peer), fmt.Sprint(peer.Gridlets), clock(peer.Seconds),
			humanize.Bytes(uint64(peer.BytesSent)), humanize.Bytes(uint64(peer.BytesReceived)), peer.Why)
	}
}
