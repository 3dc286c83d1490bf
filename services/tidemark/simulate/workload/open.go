package workload

import (
	"errors"
	"io"
	"os"
)

// Open returns a file with what closes it.
func Open(path string) (File, io.Closer, error) {
	file, size, err := openToReread(path, MaxFileBytes)
	if err != nil {
		return File{}, nil, err
	}
	return File{Name: path, Content: io.NewSectionReader(file, 0, size)}, file, nil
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
