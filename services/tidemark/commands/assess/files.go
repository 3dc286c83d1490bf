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

// openToReread opens a file that can be read more than once. A pipe is copied, up to one byte past a limit, to a file without a name.
func openToReread(path string, limit int64) (_ *os.File, size int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		return file, info.Size(), nil
	}
	defer file.Close()
	spool, err := os.CreateTemp("", "tidemark-workload-")
	if err != nil {
		return nil, 0, err
	}
	if err = os.Remove(spool.Name()); err == nil {
		size, err = io.Copy(spool, io.LimitReader(file, limit+1))
	}
	if err != nil {
		return nil, 0, errors.Join(err, spool.Close())
	}
	return spool, size, nil
}
