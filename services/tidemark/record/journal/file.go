package journal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
)

// maxLine is above what any object that the API server stores comes to.
const maxLine = 4 << 20

// File is a journal on disk.
type File struct {
	// Header is zero while the file is empty.
	Header Header
	// Damaged counts the lines that the last Each could not read.
	Damaged int

	file *os.File
	// The entries are the whole lines between start and end.
	start, end int64
}

// Open opens a journal to read it as it is now, also while another process adds to it.
func Open(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &File{file: file}
	if err := f.measure(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return f, nil
}

// OpenToAppend opens or creates a journal for this process alone. It drops a last line that a crash cut short.
func OpenToAppend(path string) (*File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	f := &File{file: file}
	if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("another tidemark record is writing %s: stop it, or choose another --out", path)
	} else if err != nil {
		err = fmt.Errorf("locking %s: %w", path, err)
	} else if err = f.measure(); err == nil {
		err = file.Truncate(f.end)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return f, nil
}

// measure reads the header, and finds the end of the last whole line.
func (f *File) measure() error {
	info, err := f.file.Stat()
	if err != nil || info.Size() == 0 {
		return err
	}
	header, err := bufio.NewReader(io.NewSectionReader(f.file, 0, info.Size())).ReadSlice('\n')
	switch {
	case err != nil || json.Unmarshal(header, &f.Header) != nil || f.Header.Format < 1:
		return fmt.Errorf("%s is not the journal of a recording: choose another --out", f.file.Name())
	case f.Header.Format > Format:
		return fmt.Errorf("%s has format %d, and this release reads %d: upgrade Tidemark", f.file.Name(), f.Header.Format, Format)
	}
	f.start, f.end = int64(len(header)), info.Size()
	// The header's own line break ends the search.
	for buffer := make([]byte, 64<<10); ; {
		piece := buffer[:min(f.end, int64(len(buffer)))]
		f.end -= int64(len(piece))
		if _, err := f.file.ReadAt(piece, f.end); err != nil {
			return err
		}
		if at := bytes.LastIndexByte(piece, '\n'); at >= 0 {
			f.end += int64(at) + 1
			return nil
		}
	}
}

// Begin writes the header of an empty journal.
func (f *File) Begin(header Header) error {
	if err := write(f, header); err != nil {
		return err
	}
	f.Header, f.start = header, f.end
	return f.Sync()
}

// Append writes entries, which then outlast the process.
func (f *File) Append(entries ...Entry) error { return write(f, entries...) }

func write[T any](f *File, values ...T) error {
	var text bytes.Buffer
	for _, value := range values {
		if err := json.NewEncoder(&text).Encode(value); err != nil {
			return err
		}
	}
	if _, err := f.file.WriteAt(text.Bytes(), f.end); err != nil {
		return errors.Join(err, f.file.Truncate(f.end))
	}
	f.end += int64(text.Len())
	return nil
}

// Sync makes what was written outlast the machine.
func (f *File) Sync() error { return f.file.Sync() }

// Each visits the entries in order. A line that cannot be read costs only itself.
func (f *File) Each(visit func(Entry)) error {
	lines := bufio.NewReaderSize(io.NewSectionReader(f.file, f.start, f.end-f.start), maxLine)
	for f.Damaged = 0; ; {
		var entry Entry
		switch line, err := lines.ReadSlice('\n'); {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, bufio.ErrBufferFull): // The rest of the line is counted.
		case err != nil:
			return err
		case json.Unmarshal(line, &entry) != nil || entry.At.IsZero():
			f.Damaged++
		default:
			visit(entry)
		}
	}
}

// Close also gives up the lock.
func (f *File) Close() error { return f.file.Close() }
