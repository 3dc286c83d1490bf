//go:build linux

package containers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

const (
	cniPlugins = "/usr/lib/cni"
	systemPath = "/usr/sbin:/usr/bin:/sbin:/bin"
	needsText  = `The real node needs Linux with user namespaces, root, micromamba, and these packages of Debian:
    apt-get install containerd runc containernetworking-plugins busybox-static iptables conntrack iproute2`
)

// findPrograms returns the path of each program by its name, or says all that is missing.
func findPrograms(ctx context.Context) (map[string]string, error) {
	var problems []error
	if os.Geteuid() != 0 {
		problems = append(problems, errors.New("only root may map the containers' user ids"))
	}
	programs := map[string]string{}
	find := func(name, path string) {
		found, err := exec.LookPath(path)
		programs[name], problems = found, append(problems, err)
	}
	for _, name := range []string{"containerd", "containerd-shim-runc-v2", "ctr", "runc", "busybox", "iptables", "conntrack", "ip", "mount", "ldd"} {
		find(name, name)
	}
	find("bridge-plugin", filepath.Join(cniPlugins, "bridge"))
	for _, name := range []string{"etcd", "kube-apiserver", "kubectl", "helm", "coredns", "redis-server"} {
		path, err := lab.Program(ctx, name)
		programs[name], problems = path, append(problems, err)
	}
	for _, name := range []string{"kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy"} {
		find(name, filepath.Join(filepath.Dir(programs["kube-apiserver"]), name))
	}
	if problems = slices.DeleteFunc(problems, func(err error) bool { return err == nil }); len(problems) > 0 {
		return nil, fmt.Errorf("%s\n\n%w", needsText, errors.Join(problems...))
	}
	return programs, nil
}

// run returns what a command printed, on either stream. The error repeats that.
func run(ctx context.Context, input io.Reader, words ...string) (string, error) {
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	command.Stdin = input
	said, err := command.CombinedOutput()
	if said = bytes.TrimSpace(said); err != nil {
		err = fmt.Errorf("%s: %w\n%s", strings.Join(words, " "), err, said)
	}
	return string(said), err
}
