package scenario

import (
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// schemaIn is the configuration's schema, but what goes by the clock and names no time zone is given this one.
// A buffer hands it on to its windows and its forecast.
func schemaIn(zone *time.Location) yamlfile.Schema {
	schema := config.Schema
	schema.Read = func(d *yamlfile.Decoder, node *yaml.Node, address any, f yamlfile.Field) bool {
		switch into := address.(type) {
		case *config.Buffer, *config.CullOverride:
			if zone != time.UTC && node.Kind == yaml.MappingNode {
				nameZone(d, node, zone)
			}
		case *Paths:
			if node.Kind == yaml.ScalarNode {
				*into = Paths{node.Value}
				return true
			}
		}
		return config.Schema.Read(d, node, address, f)
	}
	return schema
}

// nameZone edits the document itself, so that the tree which the cores read has the zone too.
func nameZone(d *yamlfile.Decoder, mapping *yaml.Node, zone *time.Location) {
	const key = "timezone"
	name := yaml.Node{Kind: yaml.ScalarNode, Value: zone.String(), Line: mapping.Line, Column: mapping.Column}
	for _, pair := range d.Pairs(mapping) {
		if pair.Key.Value == key {
			if yamlfile.IsNull(pair.Value) {
				*pair.Value = name
			}
			return
		}
	}
	mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, &name)
}

// keepsUTC reports whether some of a buffer goes by the clock of UTC only because no zone was named.
func keepsUTC(b *config.Buffer) bool {
	for _, window := range b.Schedule {
		if !window.Zoned() && window.Calendar == "" {
			return true
		}
	}
	return false
}
