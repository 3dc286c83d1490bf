package record

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"

	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/services/tidemark/record/drafting"
	"github.com/tidemark-dev/tidemark/services/tidemark/record/journal"
	"github.com/tidemark-dev/tidemark/services/tidemark/record/observing"
)

// leastKeyBytes is too many to guess.
const leastKeyBytes = 16

// begin gives a new journal its header. It refuses to add to an old one what does not belong with it.
func begin(file *journal.File, client *kube.Client, options Options) (names *observing.Pseudonyms, err error) {
	old, header := file.Header, journal.Header{Format: journal.Format, Salt: file.Header.Salt}
	isNew := old == journal.Header{}
	if isNew {
		header.Salt = rand.Text()
	}
	header.Cluster = authorityOf(client, header.Salt)
	_, noWorkload := os.Lstat(filepath.Join(options.Dir, drafting.WorkloadName))
	switch {
	case isNew && noWorkload == nil:
		return nil, fmt.Errorf("%s holds a %s without its journal, which a new recording would replace: choose another --out", options.Dir, drafting.WorkloadName)
	case old.Cluster != "" && header.Cluster != "" && old.Cluster != header.Cluster:
		return nil, fmt.Errorf("%s holds a recording of a cluster with another certificate authority: choose another --out", options.Dir)
	case old.Key != "" && options.KeyFile == "":
		return nil, fmt.Errorf("%s holds a recording with replaced names: add --anonymize, or choose another --out", options.Dir)
	case old.Key == "" && options.KeyFile != "" && !isNew:
		return nil, fmt.Errorf("%s holds a recording with real names: leave out --anonymize, or choose another --out", options.Dir)
	case options.KeyFile != "":
		key, err := readKey(options, isNew)
		if err != nil {
			return nil, fmt.Errorf("the key for --anonymize: %w", err)
		}
		names = observing.NewPseudonyms(key, header.Salt)
		header.Key = names.Proof()
	}
	if isNew {
		return names, file.Begin(header)
	}
	if header.Key != old.Key {
		return nil, fmt.Errorf("the names in %s were replaced with another key than %s: name that one with --key-file, or choose another --out", options.Dir, options.KeyFile)
	}
	return names, nil
}

// authorityOf leaves the server's address out, since a tunnel may change that from one run to the next.
func authorityOf(client *kube.Client, salt string) string {
	config := rest.CopyConfig(client.Config)
	if err := rest.LoadTLSFiles(config); err != nil || len(config.CAData) == 0 {
		return ""
	}
	sum := sha256.Sum256(append([]byte(salt), bytes.TrimSpace(config.CAData)...))
	return fmt.Sprintf("%x", sum[:8])
}

// readKey refuses a key in the recording's folder, where it would let whoever gets the folder test guesses at the names.
func readKey(options Options, mayCreate bool) ([]byte, error) {
	dir, dirErr := filepath.Abs(options.Dir)
	path, pathErr := filepath.Abs(options.KeyFile)
	if within, err := filepath.Rel(dir, path); errors.Join(dirErr, pathErr, err) == nil && filepath.IsLocal(within) {
		return nil, fmt.Errorf("%s is in the recording's folder: keep it elsewhere, with --key-file", options.KeyFile)
	}
	key, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && mayCreate {
		key = []byte(rand.Text() + "\n")
		err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, key, 0o600))
	}
	if key = bytes.TrimSpace(key); err == nil && len(key) < leastKeyBytes {
		err = fmt.Errorf("%s has fewer than %d bytes", path, leastKeyBytes)
	}
	return key, err
}
