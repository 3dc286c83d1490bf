package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

const (
	rootsPath = "/etc/ssl/certs/ca-certificates.crt"
	binPath   = "/usr/local/bin"
	// nonRoot is numeric, so that the kubelet can check runAsNonRoot.
	nonRoot = "65532:65532"
)

// pack builds an image on an empty base. It has no times in it, so the same files give the same digest.
func pack(binaries string, roots []byte, platform v1.Platform) (v1.Image, error) {
	entries, err := os.ReadDir(binaries)
	if err != nil {
		return nil, err
	}
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	add := func(path string, kind byte, mode int64, content []byte) {
		err = errors.Join(err, archive.WriteHeader(&tar.Header{Name: path[1:], Typeflag: kind, Mode: mode, Size: int64(len(content))}))
		_, writeErr := archive.Write(content)
		err = errors.Join(err, writeErr)
	}
	for _, directory := range []string{"/etc", "/etc/ssl", "/etc/ssl/certs", "/usr", "/usr/local", binPath} {
		add(directory+"/", tar.TypeDir, 0o755, nil)
	}
	add("/tmp/", tar.TypeDir, 0o1777, nil)
	add(rootsPath, tar.TypeReg, 0o644, roots)
	for _, entry := range entries {
		if target, notLink := os.Readlink(filepath.Join(binaries, entry.Name())); notLink == nil {
			err = errors.Join(err, archive.WriteHeader(&tar.Header{Name: binPath[1:] + "/" + entry.Name(), Typeflag: tar.TypeSymlink, Mode: 0o777, Linkname: target}))
			continue
		}
		content, readErr := os.ReadFile(filepath.Join(binaries, entry.Name()))
		if readErr != nil {
			return nil, readErr
		}
		add(binPath+"/"+entry.Name(), tar.TypeReg, 0o755, content)
	}
	if err := errors.Join(err, archive.Close()); err != nil {
		return nil, err
	}

	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil }, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{User: nonRoot, Entrypoint: []string{binPath + "/tidemark"}, Env: []string{"PATH=" + binPath}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}
