package config

import (
	"errors"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark-dev/tidemark/libs/plaintext"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// redactedHost marks a stand-in, so that redacting twice changes nothing.
const redactedHost = "redacted.invalid"

// Redacted returns the text for someone who may not read the ConfigMap: without comments, and with only the
// host and a digest of each feed's URL. It schedules as the original does.
func (t Text) Redacted() (Text, error) {
	parsed, _ := Parse(nil, t.Settings)
	if parsed == nil {
		return Text{}, errors.New("this release cannot read " + SettingsFile)
	}
	standIns := map[string]string{}
	for _, use := range parsed.Settings.Calendars() {
		if feed := use.Source.URL(); feed != nil && feed.Host != redactedHost {
			standIns[string(use.Source)] = "https://" + redactedHost + "/" + feed.Hostname() + "/" + use.Source.Key()
		}
	}
	queues, queuesErr := redact(t.Queues, nil)
	settings, settingsErr := redact(t.Settings, standIns)
	return Text{queues, settings}, errors.Join(queuesErr, settingsErr)
}

func redact(text []byte, standIns map[string]string) ([]byte, error) {
	document := new(yamlfile.Report).ReadDocument(plaintext.Of(withByteOrderMark(text)))
	if document == nil {
		return nil, nil
	}
	var visit func(*yaml.Node)
	visit = func(node *yaml.Node) {
		node.HeadComment, node.LineComment, node.FootComment = "", "", ""
		if standIn, secret := standIns[node.Value]; secret {
			node.Value = standIn
		}
		// Indentation could take the text past MaxBytes. Within braces, an empty value would be written as empty text.
		if node.Kind == yaml.MappingNode || node.Kind == yaml.SequenceNode {
			node.Style = yaml.FlowStyle
		} else if node.Kind == yaml.ScalarNode && yamlfile.IsNull(node) {
			node.Value = "null"
		}
		for _, child := range node.Content {
			visit(child)
		}
	}
	visit(document)
	return yaml.Marshal(document)
}
