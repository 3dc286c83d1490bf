package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	kubernetesVersion = "1.34"
	setupEnvtest      = "sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3"
	installTimeout    = 10 * time.Minute
)

// ErrMissingProgram is wrapped by the error for a program that could be neither found nor installed.
var ErrMissingProgram = errors.New("missing program")

// sources says where each program can be had.
var sources = map[string]struct {
	conda   string
	envtest bool
}{
	"coredns":                 {"coredns=1.8.4", false},
	"etcd":                    {"etcd=3.4.16", true},
	"helm":                    {"kubernetes-helm=4.2.0", false},
	"kube-apiserver":          {"kubernetes-server=1.34.3", true},
	"kube-controller-manager": {"kubernetes-server=1.34.3", false},
	"kube-scheduler":          {"kubernetes-server=1.34.3", false},
	"kubectl":                 {"kubernetes-client=1.34.3", true},
	"jupyterhub":              {"jupyterhub=5.4.3 jupyter_server ipykernel", false},
	"jupyter-lab":             {"jupyterlab=4.6.4 notebook=7.6.3 jupyterhub=5.4.3 ipykernel pip setuptools pytest", false},
	"prometheus":              {"prometheus=2.34.0", false},
	"redis-server":            {"redis-server=8.8.0", false},
}

// Program returns the path of a program. That is the one in KUBEBUILDER_ASSETS if there is one, and
// else the pinned release, which micromamba or setup-envtest installs once under the user's cache
// directory. Only where that fails is one on PATH taken, whatever its version.
func Program(ctx context.Context, name string) (string, error) {
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		if path, err := exec.LookPath(filepath.Join(assets, name)); err == nil {
			return filepath.Abs(path)
		}
	}
	path, err := install(ctx, name)
	if err == nil {
		return path, nil
	}
	path, lookErr := exec.LookPath(name)
	if lookErr != nil {
		return "", fmt.Errorf("%w %s: it is not on PATH or in KUBEBUILDER_ASSETS, and could not be installed: %w", ErrMissingProgram, name, err)
	}
	if source, pinned := sources[name]; pinned {
		fmt.Fprintf(os.Stderr, "Using %s, since %s could not be installed.\n", path, source.conda)
	}
	return path, nil
}

func install(ctx context.Context, name string) (string, error) {
	source, known := sources[name]
	if !known {
		return "", errors.New("no source is known")
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "tidemark", "lab")
	unlock, err := lockDirectory(ctx, cache)
	if err != nil {
		return "", err
	}
	defer unlock()

	packages := strings.Fields(source.conda)
	// The link is made last, so an interrupted install is never taken for a finished one.
	prefix := filepath.Join(cache, strings.ReplaceAll(packages[0], "=", "-"))
	link := prefix + ".installed"
	if path, err := filepath.EvalSymlinks(link); err == nil {
		// It names the first program that was asked for, and a package can hold several.
		return exec.LookPath(filepath.Join(filepath.Dir(path), name))
	}
	fmt.Fprintf(os.Stderr, "Installing %s under %s, once.\n", name, cache)
	ctx, cancel := context.WithTimeout(ctx, installTimeout)
	defer cancel()
	if err := errors.Join(os.RemoveAll(link), os.RemoveAll(prefix)); err != nil {
		return "", err
	}
	dir := filepath.Join(prefix, "bin")
	_, err = output(ctx, cache, "micromamba",
		append([]string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}, packages...)...)
	if err != nil && source.envtest {
		condaErr := err
		dir, err = output(ctx, cache, "go", "run", setupEnvtest, "use", kubernetesVersion+".x", "--bin-dir", filepath.Join(cache, "envtest"), "-p", "path")
		if err != nil {
			err = fmt.Errorf("%w; %w", condaErr, err)
		}
	}
	if err != nil {
		return "", err
	}
	path, err := exec.LookPath(filepath.Join(dir, name))
	if err != nil {
		return "", err
	}
	return path, os.Symlink(path, link)
}

// lockDirectory creates a directory and keeps other lab processes out of it.
func lockDirectory(ctx context.Context, dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	file, err := os.Create(filepath.Join(dir, ".lock"))
	if err != nil {
		return nil, err
	}
	// A blocking lock could not be interrupted.
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return func() { _ = file.Close() }, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) || ctx.Err() != nil {
			return nil, errors.Join(ctx.Err(), err, file.Close())
		}
		time.Sleep(pollInterval)
	}
}
