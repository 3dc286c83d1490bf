package cli

import (
	"io"
	"os"
	"path/filepath"

	"github.com/tidemark-dev/tidemark/libs/calendar"
	"github.com/tidemark-dev/tidemark/libs/config"
)

// Beside reads calendars from the folder of a file, each up to one byte past their limit.
func Beside(path string) config.Beside {
	return func(name string) ([]byte, error) {
		file, err := os.Open(filepath.Join(filepath.Dir(path), name))
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return io.ReadAll(io.LimitReader(file, calendar.MaxBytes+1))
	}
}
