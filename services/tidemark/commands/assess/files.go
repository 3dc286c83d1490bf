package assess

import (
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"
)

func oneFile(advice string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return errors.New(advice)
		}
		return nil
	}
}

// readUpTo reads one byte past a limit, which is enough to be refused for it.
func readUpTo(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit+1))
}
