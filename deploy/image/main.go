// Command image packs Tidemark's binaries into a container image without Docker, and saves or pushes it.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

type options struct {
	dist, architectures, roots, tag, push string
}

func main() {
	var o options
	flag.StringVar(&o.dist, "dist", "dist", "holds the binaries in linux-ARCH, and gets the archives")
	flag.StringVar(&o.architectures, "architectures", "amd64 arm64", "with spaces between")
	flag.StringVar(&o.roots, "roots", "", "a file of CA certificates (default: this machine's)")
	flag.StringVar(&o.tag, "tag", "latest", "the image's tag")
	flag.StringVar(&o.push, "push", "", "a repository to push to, with Docker's stored credentials")
	flag.Parse()
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	local, err := name.NewTag("tidemark:" + o.tag)
	if err != nil {
		return err
	}
	roots, err := readRoots(o.roots)
	if err != nil {
		return err
	}
	var index v1.ImageIndex = empty.Index
	for _, architecture := range strings.Fields(o.architectures) {
		platform := v1.Platform{OS: "linux", Architecture: architecture}
		image, err := pack(filepath.Join(o.dist, "linux-"+architecture), roots, platform)
		if err != nil {
			return err
		}
		archive := filepath.Join(o.dist, fmt.Sprintf("tidemark-%s-image-%s.tar", o.tag, architecture))
		if err := tarball.WriteToFile(archive, local, image); err != nil {
			return err
		}
		fmt.Println("wrote", archive)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	if o.push == "" {
		return nil
	}
	// Strict, so that a bare name is an error and not a push to a public registry.
	target, err := name.NewTag(o.push+":"+o.tag, name.StrictValidation)
	if err != nil {
		return fmt.Errorf("the repository must be REGISTRY/NAME: %w", err)
	}
	if err := remote.WriteIndex(target, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return err
	}
	fmt.Printf("pushed; install with --set image.repository=%s,image.tag=%s\n", o.push, o.tag)
	return nil
}

func readRoots(path string) ([]byte, error) {
	if path != "" {
		return os.ReadFile(path)
	}
	for _, usual := range []string{rootsPath, "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"} {
		if roots, err := os.ReadFile(usual); err == nil {
			return roots, nil
		}
	}
	return nil, errors.New("found no CA certificates on this machine: give -roots")
}
