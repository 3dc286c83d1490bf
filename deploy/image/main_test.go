package main

import (
	"archive/tar"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachArchitectureIsPushedUnderOneTag(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	dist := t.TempDir()
	for path, content := range map[string]string{"linux-amd64/tidemark": "amd64", "linux-arm64/tidemark": "arm64", "roots.pem": "roots"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dist, path)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dist, path), []byte(content), 0o600))
	}
	require.NoError(t, os.Symlink("tidemark", filepath.Join(dist, "linux-arm64/watcher")))
	repository := strings.TrimPrefix(server.URL, "http://") + "/tidemark"
	require.NoError(t, run(options{dist: dist, architectures: "amd64 arm64", roots: filepath.Join(dist, "roots.pem"), tag: "1.2.3", push: repository}))
	assert.FileExists(t, filepath.Join(dist, "tidemark-1.2.3-image-amd64.tar"))

	tag, err := name.NewTag(repository + ":1.2.3")
	require.NoError(t, err)
	image, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: "arm64"}))
	require.NoError(t, err)
	require.NoError(t, validate.Image(image))
	config, err := image.ConfigFile()
	require.NoError(t, err)
	assert.Equal(t, "65532:65532", config.Config.User)

	files, reader := map[string]string{}, tar.NewReader(mutate.Extract(image))
	for header, err := reader.Next(); err == nil; header, err = reader.Next() {
		if content, err := io.ReadAll(reader); err == nil && header.Typeflag == tar.TypeReg {
			files[header.Name] = header.FileInfo().Mode().String() + " " + string(content)
		} else if header.Typeflag == tar.TypeSymlink {
			files[header.Name] = "-> " + header.Linkname
		}
	}
	assert.Equal(t, map[string]string{
		"usr/local/bin/tidemark": "-rwxr-xr-x arm64", "usr/local/bin/watcher": "-> tidemark", "etc/ssl/certs/ca-certificates.crt": "-rw-r--r-- roots",
	}, files)
}
