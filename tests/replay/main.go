// Command replay fills a cluster with the pods of a GPU trace, and reports how much of the GPUs each way of choosing nodes gives out.
// The method is that of Weng and others, "Beware of Fragmentation", USENIX ATC 2023.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// subject is a way of choosing nodes and cards.
type subject struct {
	name string
	play func(l *ledger, pods []pod, random *rand.Rand) error
}

var subjects = []subject{
	{"tidemark", core{}.play},
	{"fullest", core{nodeSortPolicy: "{resourceweights: {vcore: 1, memory: 1}}"}.play},
	{"best-fit", bestFit.play},
	{"kube-default", kubeDefault.play},
}

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "replay:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	flags := flag.NewFlagSet("replay", flag.ContinueOnError)
	directory := flags.String("trace", "", "the directory of the trace")
	nodeFile := flags.String("nodes", "openb_node_list_all_node.csv", "the file of nodes in it")
	podFile := flags.String("pods", "openb_pod_list_default.csv", "the file of pods in it")
	first, seeds := flags.Uint64("seed", 1, "the first seed"), flags.Uint64("seeds", 3, "how many seeds to play")
	load := flags.Float64("load", 1.3, "the GPUs asked for, as a multiple of those that there are")
	mixNames := flags.String("mixes", "trace", "all, or some of "+strings.Join(namesOf(mixes), ", ")+", with commas between")
	subjectNames := flags.String("with", "all", "all, or some of "+strings.Join(namesOf(subjects), ", "))
	formNames := flags.String("gpus", "all", "all, or one of "+strings.Join(namesOf(forms), ", "))
	if err := flags.Parse(args); err != nil {
		return err
	}
	chosenMixes, badMix := pick("-mixes", *mixNames, mixes)
	chosenSubjects, badSubject := pick("-with", *subjectNames, subjects)
	chosenForms, badForm := pick("-gpus", *formNames, forms)
	switch err := errors.Join(badMix, badSubject, badForm); {
	case err != nil:
		return err
	case *directory == "":
		return errors.New("give -trace the directory cluster-trace-gpu-v2023/csv of https://github.com/alibaba/clusterdata")
	case *seeds == 0 || !(*load > 0 && *load <= 10):
		return errors.New("-seeds must be at least 1, and -load above 0 and at most 10")
	}
	t, err := readTrace(filepath.Join(*directory, *nodeFile), filepath.Join(*directory, *podFile))
	if err != nil {
		return err
	}

	const row = "%-13s %-7s %-13s %6s %6s %7s\n"
	fmt.Fprintf(out, row, "MIX", "GPUS", "CHOSEN BY", "MEAN", "LOWEST", "HIGHEST")
	for _, m := range chosenMixes {
		for _, f := range chosenForms {
			for _, s := range chosenSubjects {
				var results []float64
				var sum float64
				for i := range *seeds {
					result, err := replay(t, m, f, s, *load, *first+i)
					if err != nil {
						return fmt.Errorf("%s, %s, %s, seed %d: %w", m, f, s, *first+i, err)
					}
					results, sum = append(results, result), sum+result
				}
				percent := func(value float64) string { return fmt.Sprintf("%.2f", value) }
				fmt.Fprintf(out, row, m, f, s, percent(sum/float64(len(results))), percent(slices.Min(results)), percent(slices.Max(results)))
			}
		}
	}
	return nil
}

// form says whether shares are kept or rounded up.
type form string

const shared, rounded form = "shares", "whole"

var forms = []form{shared, rounded}

// replay returns the percentage of the GPUs that is allocated in the end. Every subject gets the same pods for a seed.
func replay(t trace, m mix, f form, s subject, load float64, seed uint64) (float64, error) {
	random := rand.New(rand.NewPCG(seed, 0))
	if t = m.of(t, random); f == rounded {
		t = t.roundedUp()
	}
	l := newLedger(t.nodes)
	err := s.play(l, t.arrivals(load, random), random)
	return 100 * float64(l.allocated) / float64(t.thousandths()), err
}

func (m mix) String() string     { return m.name }
func (s subject) String() string { return s.name }

func namesOf[T any](options []T) (names []string) {
	for _, option := range options {
		names = append(names, fmt.Sprint(option))
	}
	return names
}

func pick[T any](flagName, list string, options []T) (picked []T, _ error) {
	if list == "all" {
		return options, nil
	}
	names := namesOf(options)
	for name := range strings.SplitSeq(list, ",") {
		at := slices.Index(names, name)
		if at < 0 {
			return nil, fmt.Errorf("%s: %q is none of %s", flagName, name, strings.Join(names, ", "))
		}
		picked = append(picked, options[at])
	}
	return picked, nil
}
