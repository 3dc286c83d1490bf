package config

import (
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark-dev/tidemark/libs/plaintext"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// redactedHost marks a stand-in, so that redacting twice changes nothing.
const redactedHost = "redacted.invalid"

// endpointKeys take URLs that have neither a password nor a query. Any other URL may be a feed's, even one that a merge overrides.
var endpointKeys = []string{"url", "proxyUrl", "prometheus"}

// Redacted returns the text for someone who may not read the ConfigMap: without comments, and with only the
// host and a digest of each feed's URL. It schedules as the original does.
func (t Text) Redacted() (Text, error) {
	queues, queuesErr := redact(t.Queues, func(_, value string) string { return value })
	settings, settingsErr := redact(t.Settings, hideFeed)
	return Text{queues, settings}, errors.Join(queuesErr, settingsErr)
}

func hideFeed(key, value string) string {
	source := CalendarSource(value)
	if feed := source.URL(); feed != nil && feed.Host != redactedHost && (!slices.Contains(endpointKeys, key) || !isPlainURL(value)) {
		return "https://" + redactedHost + "/" + feed.Hostname() + "/" + source.Key()
	}
	return value
}

func redact(text []byte, shown func(key, value string) string) ([]byte, error) {
	var r yamlfile.Report
	document := r.ReadDocument(plaintext.Of(withByteOrderMark(text)))
	if r.Failed() {
		return nil, errors.New("this release cannot read the configuration")
	} else if document == nil {
		return nil, nil
	}
	var visit func(key string, node *yaml.Node)
	visit = func(key string, node *yaml.Node) {
		node.HeadComment, node.LineComment, node.FootComment, node.Value = "", "", "", shown(key, node.Value)
		// Indentation could take the text past MaxBytes. Within braces, an empty value would be written as empty text.
		if node.Kind == yaml.MappingNode || node.Kind == yaml.SequenceNode {
			node.Style = yaml.FlowStyle
		} else if node.Kind == yaml.ScalarNode && yamlfile.IsNull(node) {
			node.Value = "null"
		}
		for i, child := range node.Content {
			if node.Kind == yaml.MappingNode && i%2 == 1 {
				visit(node.Content[i-1].Value, child)
			} else {
				visit("", child)
			}
		}
	}
	visit("", document)
	return yaml.Marshal(document)
}
