package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cloudmodel"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

const invitation = `
The lab stays up with a node of 4 cores, a pool of 8-core nodes that boot in 10 s, and the queue root.default,
which may use 24 cores. Three tainted GPU nodes are for docs/guides/research-groups.md. In another terminal:

  export KUBECONFIG=%q TIDEMARK_SERVER=%[2]s PATH="%[3]s:$PATH"
  kubectl run big --image=none --overrides='{"spec":{"schedulerName":"tidemark",
    "containers":[{"name":"big","image":"none","resources":{"requests":{"cpu":"6"}}}]}}'
  tidemark explain big
  kubectl -n tidemark-system edit configmap tidemark-config

The console is at %[2]s
Events are printed here. Ctrl-C stops everything.
`

// stayUp runs Tidemark on an empty cluster until the context ends.
func stayUp(ctx context.Context, plane *lab.ControlPlane, autoscaler cloudmodel.Kind) error {
	kubeconfig, err := plane.Kubeconfig(lab.Admin)
	if err != nil {
		return err
	}
	tidemark, err := lab.Binary(ctx, "tidemark")
	if err != nil {
		return err
	}
	path := filepath.Dir(tidemark)
	if kubectl, err := lab.Program(ctx, "kubectl"); err == nil {
		path += ":" + filepath.Dir(kubectl)
	} else {
		fmt.Println(err)
	}
	if controllers, err := plane.StartWorkloadControllers(ctx, plane.Dir); err == nil {
		defer controllers.Kill()
	} else {
		fmt.Println("Deployments and Jobs will make no pods:", err)
	}
	_, err = perform(ctx, plane, story{
		autoscaler: autoscaler,
		quotas:     map[string]int{"default": 24},
		nodes:      append(lab.ResearchNodes(), lab.Node("small").CPU(4)),
		play: func(s *stage) {
			s.startCloud(lab.Node("bought").CPU(8).Pool(20, 10*time.Second))
			s.do(func() error {
				s.cloud.HoldBoots(false)
				fmt.Printf(invitation, kubeconfig, s.up.URL, path)
				for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
					s.timeline.flush(s.cloud)
				}
				return ctx.Err()
			})
		},
	}, (*stage).startTidemark, os.Stdout)
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
