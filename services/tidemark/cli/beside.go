package cli

import (
	"io"
	"os"
	"path/filepath"

	"github.com/tidemark-dev/tidemark/libs/calendar"
	"github.com/tidemark-dev/tidemark/libs/config"
)

// Beside reads the files that another names, from its folder. Each is read up to one byte past the limit of calendars, which are the largest.
func Beside(path string) config.Beside {
	return func(name string) ([]byte, error) {
		if !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(path), name)
		}
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return io.ReadAll(io.LimitReader(file, calendar.MaxBytes+1))
	}
}
