package api

import "io/fs"

// The endpoints behind forms: commands made from a descriptor's presets, not typed.
var (
	// Apps lists the described apps. Given files and folders, it also counts those that each app takes.
	Apps = Endpoint[[]string, []App]{"/v1/apps"}
	// Compose says what an order would run, and runs nothing.
	Compose = Endpoint[Order, []Submission]{"/v1/orders/compose"}
	// Place starts an order's jobs, which run one after another, and returns their ids.
	Place = Endpoint[Order, []string]{"/v1/orders/place"}
)

// App is a described app as a form presents it.
type App struct {
	Name, Title, About, Icon string
	Installed                bool
	// Install says how to get it.
	Install string
	// Accepts holds extensions. Empty means any file.
	Accepts []string
	Fitting int
	Presets []Preset
}

// Preset is a ready-made command.
type Preset struct {
	Name, About string
	// Beside means that the output's place can't be chosen.
	Beside     bool
	Parameters []Parameter
}

// Parameter is a choice if it has Choices, and otherwise text or the path of a file.
type Parameter struct {
	Name, Label, Default string
	Choices              []string
	File                 bool
}

// Order is a filled-in form.
type Order struct {
	App, Preset string
	// Values are by parameter. One left out has its default.
	Values map[string]string
	// Paths are absolute. A folder stands for the files in it that the app takes.
	Paths []string
	// Folder takes the outputs. Empty puts each beside its input.
	Folder string
	Umask  fs.FileMode
}

// Origin is the form from which a job came.
type Origin struct {
	// Order has the job's one input as its Paths, so placing it again is a retry.
	Order Order
	// Output is the absolute path of what the job makes.
	Output string
	// Batch is shared by jobs that wait for each other.
	Batch string
	// Confined keeps the command in the sandbox even if it runs whole, since a stranger may have written it.
	Confined bool
	// Reads are the files that parameters name.
	Reads []string
}
