// Package record is the shell of `tidemark record`. It watches a cluster, feeds package observing, keeps
// the journal, and has package drafting write the scenario. It only ever reads from the cluster.
package record

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tidemark-dev/tidemark/services/tidemark/record/drafting"
	"github.com/tidemark-dev/tidemark/services/tidemark/record/journal"
)

// The files of a recording, beside drafting.WorkloadName.
const (
	JournalName  = "journal.jsonl"
	ScenarioName = "scenario.yaml"
)

// Outcome is what Finish wrote.
type Outcome struct {
	*drafting.Draft
	// Damaged counts the lines of the journal that could not be read.
	Damaged int
	// Edited is where an earlier scenario was moved that had been edited, if one was.
	Edited string
}

// Finish writes the scenario and its workload from the journal in a folder. A recorder may still be adding to that.
func Finish(dir string) (outcome Outcome, err error) {
	file, err := journal.Open(filepath.Join(dir, JournalName))
	if err == nil {
		defer file.Close()
	}
	// A run that was refused leaves an empty journal.
	if errors.Is(err, fs.ErrNotExist) || err == nil && file.Header == (journal.Header{}) {
		return outcome, fmt.Errorf("%s holds no recording", dir)
	} else if err != nil {
		return outcome, err
	}
	if err := replaceFile(filepath.Join(dir, drafting.WorkloadName), func(to io.Writer) (err error) {
		outcome.Draft, err = drafting.Make(file.Each, to)
		return err
	}); err != nil {
		return outcome, err
	}
	outcome.Damaged = file.Damaged
	var text bytes.Buffer
	if err := outcome.WriteScenario(&text); err != nil {
		return outcome, err
	}
	if outcome.Edited, err = keepIfEdited(dir); err != nil {
		return outcome, err
	}
	return outcome, replaceFile(filepath.Join(dir, ScenarioName), func(to io.Writer) error {
		_, err := to.Write(sealed(text.Bytes()))
		return err
	})
}

const sealStart = "\n# By this line, tidemark record tells whether the file has been edited: "

func sealed(text []byte) []byte {
	sum := sha256.Sum256(text)
	return fmt.Appendf(bytes.Clone(text), "%s%x\n", sealStart, sum[:6])
}

// keepIfEdited moves a scenario out of the way that is not as it was written.
func keepIfEdited(dir string) (movedTo string, err error) {
	path := filepath.Join(dir, ScenarioName)
	text, err := os.ReadFile(path)
	if body, _, _ := bytes.Cut(text, []byte(sealStart)); errors.Is(err, fs.ErrNotExist) || bytes.Equal(text, sealed(body)) {
		return "", nil
	}
	for i := 1; err == nil; i++ {
		movedTo = filepath.Join(dir, fmt.Sprintf("scenario-edited-%d.yaml", i))
		_, err = os.Lstat(movedTo)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	return movedTo, os.Rename(path, movedTo)
}

// replaceFile leaves the old file or the new one, whole.
func replaceFile(path string, write func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
