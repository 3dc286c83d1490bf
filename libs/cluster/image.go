package cluster

import (
	"hash/crc32"
	"strings"
)

// Image is a checksum of an image's name. A collision costs no more than a worse choice of node.
type Image uint32

// ImageOf gives the same value for the ways in which a pod and a kubelet write one name.
func ImageOf(name string) Image {
	name = strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(name, "index."), "docker.io/"), "library/")
	repository, tag := SplitImage(name)
	return Image(crc32.ChecksumIEEE([]byte(repository + tag)))
}

// SplitImage parts a name into its repository and what chooses the version: "@digest", or else ":tag".
func SplitImage(name string) (repository, tag string) {
	repository, digest, pinned := strings.Cut(name, "@")
	tag = ":latest"
	if colon := strings.LastIndexByte(repository, ':'); colon > strings.LastIndexByte(repository, '/') {
		repository, tag = repository[:colon], repository[colon:]
	}
	if pinned {
		tag = "@" + digest
	}
	return repository, tag
}
