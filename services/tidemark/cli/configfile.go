package cli

import (
	"io"
	"io/fs"
	"os"

	"github.com/tidemark-dev/tidemark/libs/config"
)

// ConfigFile is a queues.yaml, a tidemark.yaml or their ConfigMap, as a command was given it.
type ConfigFile struct {
	Name    string
	Content []byte
	Beside  config.Beside
}

// ReadConfigFile takes "-" for standard input. It reads one byte past the limit, which is enough to be refused for it.
func ReadConfigFile(path string, input io.Reader) (read ConfigFile, err error) {
	read = ConfigFile{Name: "stdin", Beside: func(string) ([]byte, error) { return nil, fs.ErrNotExist }}
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return read, err
		}
		defer file.Close()
		input, read.Name, read.Beside = file, path, Beside(path)
	}
	read.Content, err = io.ReadAll(io.LimitReader(input, config.MaxManifestBytes+1))
	return read, err
}
