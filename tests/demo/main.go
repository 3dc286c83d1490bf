// Command demo plays Tidemark's stories on a real control plane, then plays them again with a
// baseline scheduler, and compares the nodes that each made the autoscaler buy.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"text/tabwriter"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

var stories = []story{theStorm, theNodeNobodyMayUse}

func main() {
	keep := flag.Bool("keep", false, "stay up after the stories, and print a kubeconfig")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A closed stdout must not skip the clean-up. Nor may SIGPIPE end the demo: any broken socket raises it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if err := run(ctx, *keep); err != nil {
		if ctx.Err() != nil {
			err = errors.New("interrupted")
		}
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, keep bool) (err error) {
	fmt.Println("Starting a real etcd and kube-apiserver. The kubelets and the autoscaler are simulated.")
	plane, err := lab.Start(ctx, lab.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plane.Stop()) }()

	ours, theirs := make([]outcome, len(stories)), make([]outcome, len(stories))
	for i, story := range stories {
		fmt.Printf("\n%s\n%s\n", story.title, story.premise)
		if ours[i], err = perform(ctx, plane, story, (*stage).startTidemark); err != nil {
			return fmt.Errorf("%s: %w", story.title, err)
		}
	}
	fmt.Printf("\nPlaying the same pods again with the baseline.\n%s\n\n", baselineDescription)
	for i, story := range stories {
		if theirs[i], err = perform(ctx, plane, story, (*stage).startBaseline); err != nil {
			return fmt.Errorf("%s, with the baseline: %w", story.title, err)
		}
	}
	if err := compare(ours, theirs); err != nil || !keep {
		return err
	}
	return stayUp(ctx, plane)
}

func compare(ours, theirs []outcome) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	rows := "story\tscheduler\tpods placed\tpods marked\tnodes bought\tof them empty\n"
	row := func(title, scheduler string, o outcome) {
		rows += fmt.Sprintf("%s\t%s\t%d\t%d\t%d\t%d\n", title, scheduler, o.placed, o.marked, o.bought, o.empty)
	}
	for i, story := range stories {
		row(story.title, "Tidemark", ours[i])
		row("", "baseline", theirs[i])
	}
	_, err := table.Write([]byte(rows))
	return errors.Join(err, table.Flush())
}
