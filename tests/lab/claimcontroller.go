package lab

import (
	"context"
	"strings"
)

// StartClaimController starts kube-controller-manager with the controller that makes claims from
// templates and releases them, and with any others that are named. The caller kills it, before any Reset.
func (c *ControlPlane) StartClaimController(ctx context.Context, others ...string) (*Process, error) {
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
	process := NewProcess(c.Dir, "kube-controller-manager", program, append(flags, c.GateFlags()...)...)
	return process, process.Start()
}
