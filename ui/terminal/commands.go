package terminal

import "github.com/spf13/cobra"

type commandGroup struct {
	title    string
	commands []*cobra.Command
}

func (c *cli) commands() []commandGroup {
	return []commandGroup{
		{"Running jobs", []*cobra.Command{
			c.runCommand(),
			c.eachCommand(),
			c.flowCommand(),
			c.batchCommand(),
			c.watchCommand(),
			c.planCommand(),
			c.jobsCommand(),
			c.jobCommand(),
			c.topCommand(),
			c.shimCommand(),
		}},
		{"The agent and its circle", []*cobra.Command{
			c.agentCommand(),
			c.statusCommand(),
			c.pairCommand(),
			c.inviteCommand(),
			c.joinCommand(),
			c.peersCommand(),
			c.circleCommand(),
			c.doctorCommand(),
			versionCommand(),
		}},
		{"Donating", []*cobra.Command{
			c.configCommand(),
			c.allowCommand(),
			c.favoursCommand(),
			c.pauseCommand(),
			c.snoozeCommand(),
			c.drainCommand(),
			c.resumeCommand(),
		}},
		{"Descriptors", []*cobra.Command{
			c.descriptorsCommand(),
			c.splitCommand(),
			c.mergeCommand(),
		}},
	}
}
