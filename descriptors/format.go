package descriptors

// Format says how to cut and merge a kind of file.
type Format struct {
	Name       string   `yaml:"name,required" doc:"The name of the descriptor."`
	Extensions []string `yaml:"extensions" doc:"The extensions of its files."`
}
