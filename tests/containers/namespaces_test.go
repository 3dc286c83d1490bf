//go:build linux

package containers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

const (
	// dirVariable names the node's directory, and so tells the program that it is inside.
	dirVariable = "TIDEMARK_NODE_DIR"
	userIDs     = 1 << 16
)

// runSealed runs this program as the first process of new namespaces. Linux ends every other one with it.
func runSealed(programs map[string]string) error {
	dir, err := os.MkdirTemp("", "tidemark-node-")
	if err != nil {
		return err
	}
	bin := filepath.Join(dir, "bin")
	err = os.Mkdir(bin, 0o700)
	for name, path := range programs {
		err = errors.Join(err, os.Symlink(path, filepath.Join(bin, name)))
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	fmt.Println("The node's logs are in", dir)
	inside := exec.Command("/proc/self/exe", os.Args[1:]...)
	inside.Stdout, inside.Stderr = os.Stdout, os.Stderr
	// Nothing is inherited, so no proxy or kubeconfig of the caller's is used.
	inside.Env = []string{dirVariable + "=" + dir, "HOME=" + dir, "KUBECONFIG=" + filepath.Join(dir, kubeconfigFile), "PATH=" + bin + ":" + systemPath}
	same := []syscall.SysProcIDMap{{Size: userIDs}}
	inside.SysProcAttr = &syscall.SysProcAttr{
		// In a user namespace, runc and the kubelet do without cgroups and the machine's sysctls.
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
		UidMappings: same, GidMappings: same, GidMappingsEnableSetgroups: true, Pdeathsig: syscall.SIGKILL,
	}
	// Pdeathsig follows the thread.
	runtime.LockOSThread()
	if err := inside.Run(); err != nil {
		return errors.Join(fmt.Errorf("the node's logs are kept in %s: %w", dir, err), os.RemoveAll(filepath.Join(dir, runtimeFolder)))
	}
	return os.RemoveAll(dir)
}

// runAsInit runs the tests in a child, and meanwhile reaps the runtime's orphans.
func runAsInit() error {
	tests, err := os.StartProcess("/proc/self/exe", os.Args, &os.ProcAttr{Files: []*os.File{nil, os.Stdout, os.Stderr}})
	if err != nil {
		return err
	}
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case err != nil && !errors.Is(err, syscall.EINTR):
			return err
		case pid == tests.Pid && status != 0:
			return errors.New("the tests failed")
		case pid == tests.Pid:
			return nil
		}
	}
}

// seal hides what the node would write of the machine, and makes its network.
func seal(ctx context.Context) error {
	mapped, err := os.ReadFile("/proc/self/uid_map")
	if err != nil || os.Getppid() != 1 || !slices.Equal(strings.Fields(string(mapped)), []string{"0", "0", fmt.Sprint(userIDs)}) {
		return errors.Join(errors.New("this is not the node's namespace: unset "+dirVariable), err)
	}
	steps := []string{"mount -t proc proc /proc", "mount --make-rshared /"}
	for _, dir := range []string{"/run", "/var/lib", "/var/log"} {
		steps = append(steps, "mount -t tmpfs tmpfs "+dir)
	}
	// Root is still root to these files.
	for _, dir := range []string{"/proc/sys/kernel", "/proc/sys/vm"} {
		steps = append(steps, "mount --bind "+dir+" "+dir, "mount -o remount,bind,ro "+dir)
	}
	mounts, err := os.ReadFile("/proc/self/mounts")
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(mounts)) {
		if fields := strings.Fields(line); strings.HasPrefix(fields[2], "cgroup") {
			steps = append(steps, "mount -o remount,bind,ro "+fields[1])
		}
	}
	steps = append(steps, "ip link set lo up", "ip link add "+bridge+" type bridge", "ip address add "+nodeIP+"/24 dev "+bridge,
		"ip link set "+bridge+" up", "ip route add default dev "+bridge)
	for _, step := range steps {
		if _, err := run(ctx, nil, strings.Fields(step)...); err != nil {
			return err
		}
	}
	return errors.Join(syscall.Sethostname([]byte(nodeName)), os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0))
}
