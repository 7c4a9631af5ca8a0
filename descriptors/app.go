package descriptors

// App says how to run an application in pieces.
type App struct {
	Name     string   `yaml:"name,required" doc:"The name of the descriptor."`
	Programs []string `yaml:"programs" doc:"The programs that it describes."`
}
