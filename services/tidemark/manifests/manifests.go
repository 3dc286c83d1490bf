// Package manifests reads files of Queue and WarmRequest objects.
package manifests

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/plaintext"
	"github.com/tidemark-dev/tidemark/libs/queueobjects"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// File is a file of manifests, each checked on its own.
type File struct {
	yamlfile.Report
	// Found counts those of Tidemark's API.
	Found int
	// Queues has those without a fault.
	Queues []*cluster.Queue
	names  map[string]bool
}

// Read reads YAML documents, and Lists as kubectl prints them.
func Read(name string, content []byte) *File {
	f := &File{Report: yamlfile.Report{File: name}, names: map[string]bool{}}
	if len(content) > config.MaxManifestBytes {
		f.ErrorAt(yamlfile.Position{}, "the file is larger than %d MiB", config.MaxManifestBytes>>20)
		return f
	}
	text := plaintext.Of(content)
	if !bytes.Contains(text, []byte(cluster.API.Group+"/v")) {
		return f
	}
	documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for number := 1; ; number++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return f
		}
		var object unstructured.Unstructured
		if err == nil {
			err = yaml.UnmarshalStrict(document, &object.Object)
		}
		if err == nil && object.IsList() {
			err = object.EachListItem(func(item runtime.Object) error {
				f.add(item.(*unstructured.Unstructured))
				return nil
			})
		} else if err == nil && object.Object != nil {
			f.add(&object)
		}
		if err != nil {
			f.ErrorAt(yamlfile.Position{}, "document %d cannot be read: %.300s", number, wording.Escape(err.Error()))
			return f
		}
	}
}

func (f *File) add(object *unstructured.Unstructured) {
	subject, problem := wording.Escape(object.GetKind())+" "+wording.Quote(object.GetName()), ""
	if object.GroupVersionKind().Group != cluster.API.Group {
		f.WarnAt(yamlfile.Position{}, "%s is not checked", subject)
		return
	}
	f.Found++
	switch kind := object.GetKind(); {
	case object.GetAPIVersion() != cluster.API.String() || kind != "Queue" && kind != "WarmRequest":
		problem = fmt.Sprintf("there are only Queue and WarmRequest, in %s", cluster.API)
	case f.names[subject]:
		problem = "it is defined twice"
	case kind == "WarmRequest":
		problem = trim.WarmObject(object).Problem
	default:
		queue := trim.Queue(object)
		if problem = queue.Problem; problem == "" {
			f.Queues = append(f.Queues, queue)
		}
	}
	f.names[subject] = true
	if problem != "" {
		f.ErrorAt(yamlfile.Position{}, "%s: %s", subject, problem)
	}
}

// Judge reports the Queues that a configuration would refuse if they were new, and returns it with the others.
func (f *File) Judge(file *config.Config) *config.Config {
	result := queueobjects.Compile(file, queueobjects.Join(nil, f.Queues), nil)
	for _, o := range result.Objects {
		if o.Reason != state.QueueAccepted {
			f.ErrorAt(yamlfile.Position{}, "Queue %s: %s", wording.Quote(o.Name), o.Message)
		}
	}
	return result.Config
}
