//go:build linux

package containers

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

const (
	pauseImage = "registry.k8s.io/pause:3.10"
	shellImage = "example.com/shell:1"
	// bareImage holds no program at all.
	bareImage = "example.com/bare:1"
)

// file is a folder if its name ends in a slash, and else a link if it has a target.
type file struct {
	content []byte
	target  string
}

type files map[string]file

func (f files) tar() ([]byte, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		header := &tar.Header{Name: name, Mode: 0o755, Size: int64(len(f[name].content)), Linkname: f[name].target}
		if header.Linkname != "" {
			header.Typeflag = tar.TypeSymlink
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f[name].content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return packed.Bytes(), err
}

// withShell returns the files of an image that has busybox, and these programs with their libraries.
func withShell(ctx context.Context, programs ...string) (files, error) {
	applets, err := run(ctx, nil, "busybox", "--list")
	if err != nil {
		return nil, err
	}
	image := files{"bin/": {}, "lib/": {}, "lib64": {target: "lib"}}
	for applet := range strings.FieldsSeq(applets) {
		image["bin/"+applet] = file{target: "busybox"}
	}
	add := func(folder, path string) {
		content, readErr := os.ReadFile(path)
		image[folder+filepath.Base(path)], err = file{content: content}, errors.Join(err, readErr)
	}
	for _, program := range append(programs, "busybox") {
		path, err := exec.LookPath(program)
		if err == nil {
			// A program finds its libraries from where it really is.
			path, err = filepath.EvalSymlinks(path)
		}
		if err != nil {
			return nil, err
		}
		add("bin/", path)
		// It fails for a static program, which needs none.
		libraries, _ := run(ctx, nil, "ldd", path)
		for word := range strings.FieldsSeq(libraries) {
			if filepath.IsAbs(word) {
				add("lib/", word)
			}
		}
	}
	return image, err
}

// load gives the runtime an image of one layer, in the form that `docker save` writes.
func load(ctx context.Context, name, entrypoint string, content files) error {
	layer, err := content.tar()
	if err != nil {
		return err
	}
	archive, err := files{
		"layer.tar":     {content: layer},
		"manifest.json": {content: fmt.Appendf(nil, `[{"Config": "config.json", "Layers": ["layer.tar"], "RepoTags": [%q]}]`, name)},
		"config.json": {content: fmt.Appendf(nil, `{"os": "linux", "architecture": %q, "config": {"Env": ["PATH=/bin"], "Entrypoint": [%s]},
			"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`, runtime.GOARCH, entrypoint, sha256.Sum256(layer))},
	}.tar()
	if err == nil {
		_, err = run(ctx, bytes.NewReader(archive), "ctr", "--namespace=k8s.io", "images", "import", "-")
	}
	return err
}

// loadImages stands in for the registries. The stores are the real programs, under the names that the chart asks for.
func loadImages(ctx context.Context) error {
	const idle = `"sh", "-c", "trap 'exit 0' TERM; sleep 1000000 & wait"`
	type image struct {
		entrypoint string
		programs   []string
	}
	images := map[string]image{pauseImage: {entrypoint: idle}, shellImage: {entrypoint: idle}}
	for _, r := range []release{current(), earlier()} {
		if _, err := run(ctx, nil, "ctr", "--namespace=k8s.io", "images", "import", r.image()); err != nil {
			return err
		}
		var values struct {
			NATS, Redis struct {
				Image struct{ Repository, Tag string }
			}
		}
		text, err := os.ReadFile(filepath.Join(r.chart, "values.yaml"))
		if err := errors.Join(err, yaml.Unmarshal(text, &values)); err != nil {
			return err
		}
		images[values.NATS.Image.Repository+":"+values.NATS.Image.Tag] = image{`"nats-server"`, []string{*natsProgram}}
		images[values.Redis.Image.Repository+":"+values.Redis.Image.Tag] = image{`"redis-server"`, []string{"redis-server"}}
	}
	for name, image := range images {
		content, err := withShell(ctx, image.programs...)
		if err == nil {
			err = load(ctx, name, image.entrypoint, content)
		}
		if err != nil {
			return fmt.Errorf("the image %s: %w", name, err)
		}
	}
	return load(ctx, bareImage, "", files{"data": {content: []byte("no program")}})
}
