package lab

import (
	"context"
	"os"
	"path/filepath"
)

// Installation is a Python with Jupyter in it.
type Installation struct {
	// Config is Python that ends the configuration of what is started.
	Config string
	bin    string
	// userBase is where pip puts what is installed for the user.
	userBase string
}

func installationOf(ctx context.Context, program string) (Installation, error) {
	path, err := Program(ctx, program)
	return Installation{bin: filepath.Dir(path)}, err
}

// InstallJupyterPackage returns JupyterHub and JupyterLab with deploy/jupyter, which pip installs into dir without the network.
func InstallJupyterPackage(ctx context.Context, dir string) (Installation, error) {
	i, err := installationOf(ctx, "jupyter-lab")
	if err != nil {
		return i, err
	}
	root, err := Root(ctx)
	if err != nil {
		return i, err
	}
	// pip builds in the folder that it is given.
	source := filepath.Join(dir, "source")
	if err := os.CopyFS(source, os.DirFS(filepath.Join(root, "deploy", "jupyter"))); err != nil {
		return i, err
	}
	i.userBase = filepath.Join(dir, "user")
	i.Config = "c.Spawner.env_keep = ['PATH', 'PYTHONUSERBASE']\n"
	_, err = i.Python(ctx, dir, "-m", "pip", "install", "--user", "--no-index", "--no-build-isolation", "--no-cache-dir", source)
	return i, err
}

// Python runs the interpreter, and returns what it prints.
func (i Installation) Python(ctx context.Context, dir string, args ...string) (string, error) {
	return output(ctx, dir, "env", append(append(i.environment(), filepath.Join(i.bin, "python")), args...)...)
}

func (i Installation) environment() []string {
	return []string{"PATH=" + i.bin + string(os.PathListSeparator) + os.Getenv("PATH"), "PYTHONUSERBASE=" + i.userBase}
}
