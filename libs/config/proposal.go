package config

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// Text is both files as they were written. Either may be empty.
type Text struct{ Queues, Settings []byte }

// Propose returns what would be in force if a queues.yaml, a tidemark.yaml or a whole ConfigMap were applied
// over what is. One file leaves the other as it is. If a problem is an error, the edit would be refused.
func Propose(name string, raw []byte, inForce Text, now time.Time, beside Beside) (Text, yamlfile.Problems) {
	lastGood := &corev1.ConfigMap{BinaryData: map[string][]byte{QueuesFile: inForce.Queues, SettingsFile: inForce.Settings}}
	r := yamlfile.Report{File: name}
	_, document := ReadManifest(&r, raw)
	if document == nil {
		if !r.Failed() {
			r.ErrorAt(yamlfile.Position{}, "the file is empty, and cannot replace one that is in force").Advise("give a %s, a %s or their ConfigMap", QueuesFile, SettingsFile)
		}
		return Text{}, r.Problems()
	}

	format, proposed := formatOf(document), inForce
	switch format {
	case Manifest:
		_, _, problems := Examine(name, raw, Circumstances{LastGood: lastGood, Now: now})
		m := readManifest(&r, document)
		text, _ := filesOf(&corev1.ConfigMap{Data: m.data, BinaryData: m.binary}) // Examine has said what is wrong.
		return Text{text.queues, text.settings}, problems
	case QueuesFile:
		proposed.Queues, beside = raw, nil
	default:
		proposed.Settings = raw
	}
	next, problems := parse(proposed.Queues, proposed.Settings, strict, surroundings{now: now, beside: beside, ifAbsent: yamlfile.Warning})
	if saved, savedText, _ := openLastGood(lastGood); next != nil {
		problems = append(problems, missingFiles(next, saved, savedText, false)...)
	}
	for i := range problems {
		if problems[i].File == string(format) {
			problems[i].File = name
		} else {
			// The other file comes without its comments, so its positions would mislead.
			problems[i].Line, problems[i].Column = 0, 0
		}
	}
	return proposed, problems
}
