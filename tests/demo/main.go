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
	"text/tabwriter"
)

var stories = []story{thePlaceholder, theStorm, theNodeNobodyMayUse, theRollout, theNotebooks}

func main() {
	keep := flag.Bool("keep", false, "stay up after the stories, and print a kubeconfig")
	only := flag.Int("story", 0, "play only the story of this `number`")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A closed stdout must not skip the clean-up. Nor may SIGPIPE end the demo: any broken socket raises it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if err := run(ctx, *only, *keep); err != nil {
		if ctx.Err() != nil {
			err = errors.New("interrupted")
		}
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, only int, keep bool) (err error) {
	if only < 0 || only > len(stories) {
		return fmt.Errorf("there is no story %d: want 1 to %d", only, len(stories))
	}
	var ours, theirs []*performance
	for i, story := range stories {
		if only != 0 && only != i+1 {
			continue
		}
		story.title = fmt.Sprintf("%d. %s", i+1, story.title)
		if ours = append(ours, newPerformance(story, (*stage).startTidemark)); story.compared {
			theirs = append(theirs, newPerformance(story, (*stage).startBaseline))
		}
	}
	fmt.Println("Starting a real etcd and kube-apiserver. The kubelets and the autoscaler are simulated.")
	house, err := openTheatre(ctx, slices.Concat(ours, theirs))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, house.close()) }()

	for _, p := range ours {
		fmt.Printf("\n%s\n%s\n", p.story.title, p.story.premise)
		if err := p.watch(); err != nil {
			return fmt.Errorf("%s: %w", p.story.title, err)
		}
	}
	if len(theirs) > 0 {
		fmt.Printf("\nThe same pods again, with the baseline.\n%s\n\n", baselineDescription)
		for _, p := range theirs {
			if err := p.watch(); err != nil {
				return fmt.Errorf("%s, with the baseline: %w", p.story.title, err)
			}
		}
		err = compare(slices.DeleteFunc(ours, func(p *performance) bool { return !p.story.compared }), theirs)
	}
	if err != nil || !keep {
		return err
	}
	return stayUp(ctx, house.planes[0])
}

func compare(ours, theirs []*performance) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	rows := "story\tscheduler\tpods placed\tpods marked\tnodes bought\tof them empty\n"
	row := func(title, scheduler string, o outcome) {
		rows += fmt.Sprintf("%s\t%s\t%d\t%d\t%d\t%d\n", title, scheduler, o.placed, o.marked, o.bought, o.empty)
	}
	for i, p := range ours {
		row(p.story.title, "Tidemark", p.outcome)
		row("", "baseline", theirs[i].outcome)
	}
	_, err := table.Write([]byte(rows))
	return errors.Join(err, table.Flush())
}
