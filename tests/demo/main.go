// Command demo plays Tidemark's stories on a real control plane, and fails if one does not end well.
// It plays some again with a baseline scheduler, and compares the nodes that each made the autoscaler buy.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/tidemark-dev/tidemark/libs/cloudmodel"
)

var stories = []story{thePlaceholder, theStorm, theNodeNobodyMayUse, theRollout, theNotebooks, theJob, theMonth}

func main() {
	keep := flag.Bool("keep", false, "stay up after the stories, and print a kubeconfig")
	only := flag.Int("story", 0, "play only the story of this `number`")
	autoscaler := flag.String("autoscaler", string(cloudmodel.ClusterAutoscaler), "the `kind` that is simulated: cluster-autoscaler, karpenter or both")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A closed stdout must not skip the clean-up. Nor may SIGPIPE end the demo: any broken socket raises it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if err := run(ctx, *only, *autoscaler, *keep); err != nil {
		if ctx.Err() != nil {
			err = errors.New("interrupted")
		}
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, only int, autoscaler string, keep bool) (err error) {
	if only < 0 || only > len(stories) {
		return fmt.Errorf("there is no story %d: want 1 to %d", only, len(stories))
	}
	kinds := []cloudmodel.Kind{cloudmodel.Kind(autoscaler)}
	if autoscaler == "both" {
		kinds = cloudmodel.Kinds
	} else if !slices.Contains(cloudmodel.Kinds, kinds[0]) {
		return fmt.Errorf("there is no autoscaler %q: want cluster-autoscaler, karpenter or both", autoscaler)
	}
	var bills []bill
	var programme []*performance
	for i, kind := range kinds {
		if b := newBill(kind, only, i > 0); len(b.ours) > 0 {
			bills, programme = append(bills, b), slices.Concat(programme, b.ours, b.theirs)
		}
	}
	fmt.Println("Starting a real etcd and kube-apiserver. The kubelets and the autoscaler are simulated.")
	house, err := openTheatre(ctx, programme, planesPerAutoscaler*len(bills))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, house.close()) }()

	for _, b := range bills {
		if err := b.watch(); err != nil {
			return fmt.Errorf("with %s: %w", autoscalerNames[b.kind], err)
		}
	}
	if !keep {
		return nil
	}
	return stayUp(ctx, house.planes[0], kinds[0])
}
