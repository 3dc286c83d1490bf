package config

import (
	"net/url"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// Schema reads both files, and any other that holds their types.
var Schema = yamlfile.Schema{
	Formats: textFormats,
	Read:    read,
	Check: func(d *yamlfile.Decoder, address any) {
		if checked, ok := address.(checker); ok {
			checked.check(&decoder{d})
		}
	},
}

// decoder carries the checks that several keys share.
type decoder struct{ *yamlfile.Decoder }

// checker is a struct with rules that span its keys. It is called once they are all read.
type checker interface{ check(d *decoder) }

func read(generic *yamlfile.Decoder, node *yaml.Node, address any, f yamlfile.Field) bool {
	d := &decoder{generic}
	switch into := address.(type) {
	case *resources.List:
		*into = d.readResources(node, f)
	case *Hours:
		*into = d.readHours(node, f)
	case *Fraction:
		*into = d.readFraction(node, f)
	case *quota:
		d.readQuota(node, into, f)
	case *partitionSpec:
		d.readPartition(node, into, f)
	case *corev1.Taint:
		var t taint
		d.Read(node, &t, f)
		*into = corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect}
	case *corev1.Toleration:
		var t toleration
		d.Read(node, &t, f)
		*into = corev1.Toleration{Key: t.Key, Operator: t.Operator, Value: t.Value, Effect: t.Effect, TolerationSeconds: t.Seconds}
	default:
		return false
	}
	return true
}

var textFormats = map[string]yamlfile.Format{
	"dnsLabel":         {Valid: passes(validation.IsDNS1123Label), Wanted: "up to 63 lowercase letters, digits and inner dashes"},
	"objectName":       {Valid: passes(validation.IsDNS1123Subdomain), Wanted: "the name of a Kubernetes object: up to 253 lowercase letters, digits, dashes and dots"},
	"extendedResource": {Valid: isExtendedResource, Wanted: "the name of an extended resource, such as nvidia.com/gpu"},
	"flavorName":       {Valid: isFlavorName, Wanted: "up to 63 letters and digits, with - _ or . between them"},
	"labelKey":         {Valid: passes(validation.IsQualifiedName), Wanted: "a Kubernetes label key, such as example.com/team"},
	"labelValue":       {Keys: "labelKey", Valid: passes(validation.IsValidLabelValue), Wanted: "up to 63 letters and digits, with - _ or . between them"},
	"word":             {Valid: regexp.MustCompile(`^[[:graph:]]{1,512}$`).MatchString, Wanted: "up to 512 ASCII characters without spaces"},
	"queuePath":        {Valid: queuepath.IsFull, Wanted: "a queue's full path, such as root.students"},
	"currency":         {Valid: regexp.MustCompile(`^[A-Za-z]{3}$`).MatchString, Wanted: "three letters, such as USD or EUR"},
	"envName":          {Valid: regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString, Wanted: "the name of an environment variable, not its value", Secret: true},
	"calendar":         {Valid: isCalendarSource, Wanted: "a key of the ConfigMap, such as term.ics, or an https://, http:// or webcal:// URL", Secret: true},
	"url":              {Valid: isPlainURL, Wanted: "an http:// or https:// URL without credentials, query or fragment", Secret: true},
}

func passes(complaints func(string) []string) func(string) bool {
	return func(text string) bool { return len(complaints(text)) == 0 }
}

func isPlainURL(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") &&
		parsed.Hostname() != "" && parsed.User == nil && !strings.ContainsAny(text, "?# ")
}

// names finds repeats among the names in one list.
type names map[string]bool

func (n names) checkUnique(d *decoder, kind string, name *string) {
	folded := strings.ToLower(*name)
	if n[folded] && folded != "" && d.Sound(name) {
		d.ErrorAt(d.At(name), "%s %s is defined twice", kind, wording.Quote(*name)).Advise("rename or remove one")
	}
	n[folded] = true
}
