package lab

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"time"
)

const auditFile = "audit.jsonl"

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    resources: [{group: coordination.k8s.io}]
  - level: Metadata
    users: [` + string(Scheduler) + `]
    verbs: [create, update, patch, delete, deletecollection]
`

// Write is a request to change something that Scheduler sent, whether or not it succeeded.
type Write struct {
	Verb string
	// Resource is such as "pods/status".
	Resource, Name string
	// Code is the HTTP status of the reply.
	Code int
}

// Writes returns Scheduler's writes since the last reset, Leases aside.
// An empty resource or name matches any.
func (c *ControlPlane) Writes(resource, name string) ([]Write, error) {
	writes, _, err := c.TimedWrites(resource, name)
	return writes, err
}

// TimedWrites is Writes, with the time at which each was answered.
func (c *ControlPlane) TimedWrites(resource, name string) (writes []Write, times []time.Time, err error) {
	log, err := os.ReadFile(filepath.Join(c.Dir, auditFile))
	if err != nil {
		return nil, nil, err
	}
	// The last line may be half written.
	for line := range bytes.Lines(log[c.auditOffset : bytes.LastIndexByte(log, '\n')+1]) {
		var entry struct {
			Verb           string
			ObjectRef      struct{ Resource, Subresource, Name string }
			ResponseStatus struct{ Code int }
			StageTimestamp time.Time
		}
		if err := json.Unmarshal(line, &entry); err != nil {
			return nil, nil, fmt.Errorf("reading the audit log: %w", err)
		}
		object := entry.ObjectRef
		write := Write{entry.Verb, path.Join(object.Resource, object.Subresource), object.Name, entry.ResponseStatus.Code}
		if (resource == "" || resource == write.Resource) && (name == "" || name == write.Name) {
			writes, times = append(writes, write), append(times, entry.StageTimestamp)
		}
	}
	return writes, times, nil
}

// CountWrites counts the writes to a subresource of pods, such as "binding". It is cheap enough
// to poll during a measurement.
func (c *ControlPlane) CountWrites(subresource string) (int, error) {
	log, err := os.ReadFile(filepath.Join(c.Dir, auditFile))
	if err != nil {
		return 0, err
	}
	return bytes.Count(log[c.auditOffset:], []byte(`"subresource":"`+subresource+`"`)), nil
}

func (c *ControlPlane) forgetWrites() error {
	log, err := os.ReadFile(filepath.Join(c.Dir, auditFile))
	c.auditOffset = int64(bytes.LastIndexByte(log, '\n') + 1)
	return err
}
