package lab

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
)

var claimsListed = regexp.MustCompile(`Caches are synced.*resource_?claim`)

// StartClaimController starts kube-controller-manager with the controller that makes claims from
// templates and releases them, and with any others that are named. The caller kills it, before any Reset.
func (c *ControlPlane) StartClaimController(ctx context.Context, dir string, others ...string) (*Process, error) {
	program, err := Program(ctx, "kube-controller-manager")
	if err != nil {
		return nil, err
	}
	kubeconfig, err := c.Kubeconfig(Admin)
	if err != nil {
		return nil, err
	}
	controllers := strings.Join(append([]string{"resourceclaim-controller"}, others...), ",")
	flags := []string{"--kubeconfig=" + kubeconfig, "--controllers=" + controllers, "--secure-port=0", "--leader-elect=false", "--kube-api-qps=-1"}
	// It may be older than the API server, and would refuse a gate that it does not know.
	gates := slices.DeleteFunc(c.GateFlags(), func(flag string) bool { return !strings.Contains(flag, "=DRA") })
	process := NewProcess(dir, "kube-controller-manager", program, append(flags, gates...)...)
	return process, process.Start()
}

// AwaitClaimController waits until such a process is at work.
func AwaitClaimController(ctx context.Context, process *Process) error {
	return process.await(ctx, func() error {
		if !claimsListed.MatchString(process.Log()) {
			return errors.New("the claim controller has not listed the claims")
		}
		return nil
	})
}
