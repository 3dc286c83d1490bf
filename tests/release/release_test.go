// Package release checks what users install, from outside the checkout. It compiles the product
// afresh for each way of installing, so only `make test-release` runs it.
package release

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/internal/testbed/loopback"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

var (
	dist    = flag.String("dist", "", "the directory that `make dist images` filled")
	version = flag.String("version", "", "the version that they were given")
)

func TestMain(m *testing.M) {
	if flag.Parse(); *dist != "" {
		labtest.Main(m, lab.Options{})
	}
}

func run(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), name, args...)
	command.Dir, command.Env = dir, append(os.Environ(), env...)
	said, err := command.CombinedOutput()
	require.NoError(t, err, "%s", said)
	return strings.TrimSpace(string(said))
}

// schedules has a program mark a pod, take the mark back, bind another and explain the first.
func schedules(t *testing.T, program string) {
	c, dir := labtest.New(t), t.TempDir()
	kubeconfig, err := c.Kubeconfig(lab.Scheduler)
	require.NoError(t, err)
	address, err := loopback.FreeAddress()
	require.NoError(t, err)
	up := lab.NewProcess(dir, "tidemark", program, "up", "--kubeconfig", kubeconfig, "--listen", address)
	c.Create(lab.Config(lab.Queue("a").MaxCPU(8)), lab.Node("small").CPU(4), lab.Pod("waiting").CPU(6).Queue("root.a"))
	require.NoError(t, up.Start())
	defer up.Kill()
	c.AwaitState("waiting", lab.Marked)
	c.Create(lab.Pod("rival").CPU(4).Queue("root.a"))
	c.AwaitHistory("waiting", lab.Marked, lab.QuotaExceeded)
	c.AwaitState("rival", lab.Bound)
	c.Await("explain names the queue", func() bool {
		said, err := exec.CommandContext(t.Context(), program, "explain", "waiting", "-n", "default", "--server", "http://"+address).Output()
		return err == nil && strings.Contains(string(said), "root.a")
	})
	assert.NoError(t, up.Stop())
}

func TestTheUnpackedArchiveSchedules(t *testing.T) {
	assert.Contains(t, run(t, *dist, nil, "shasum", "-a", "256", "-c", "checksums.txt"), "tidemark-"+*version+".tgz: OK")
	dir, name := t.TempDir(), fmt.Sprintf("tidemark-%s-%s-%s", *version, runtime.GOOS, runtime.GOARCH)
	run(t, dir, nil, "tar", "-xzf", filepath.Join(*dist, name+".tar.gz"))
	program := filepath.Join(dir, name, "tidemark")
	assert.Contains(t, run(t, dir, nil, program, "version"), *version)
	assert.Contains(t, run(t, dir, nil, filepath.Join(dir, name, "watcher"), "--version"), "watcher version "+*version)
	schedules(t, program)
}

func TestEachImageArchiveIsAtMost50MiB(t *testing.T) {
	archives, err := filepath.Glob(filepath.Join(*dist, "tidemark-"+*version+"-image-*.tar"))
	require.NoError(t, err)
	require.NotEmpty(t, archives)
	for _, archive := range archives {
		info, err := os.Stat(archive)
		require.NoError(t, err)
		assert.LessOrEqual(t, info.Size(), int64(50<<20), archive)
	}
}

func TestTheImagesBinarySchedules(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the image's binaries are for Linux")
	}
	dir := t.TempDir()
	run(t, dir, nil, "tar", "-xf", filepath.Join(*dist, fmt.Sprintf("tidemark-%s-image-%s.tar", *version, runtime.GOARCH)))
	layers, err := filepath.Glob(filepath.Join(dir, "*.tar.gz"))
	require.NoError(t, err)
	for _, layer := range layers {
		run(t, dir, nil, "tar", "-xzf", layer)
	}
	schedules(t, filepath.Join(dir, "usr/local/bin/tidemark"))
}

func TestGoInstallFromAGitURLSchedules(t *testing.T) {
	const module = "github.com/tidemark-dev/tidemark"
	root, err := lab.Root(t.Context())
	require.NoError(t, err)
	dir := t.TempDir()
	run(t, dir, []string{
		"GOBIN=" + dir, "GOWORK=off", "GOPRIVATE=github.com/tidemark-dev", "CGO_ENABLED=0",
		// Git is sent to this checkout, and may go nowhere else.
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + root + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, "go", "install", "-trimpath", module+"/services/tidemark@"+run(t, root, nil, "git", "rev-parse", "HEAD"))
	schedules(t, filepath.Join(dir, "tidemark"))
}
