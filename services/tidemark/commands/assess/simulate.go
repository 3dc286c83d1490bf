package assess

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/report"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/workload"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/world"
)

// progressEvery is also how long a run must last to show any progress.
const progressEvery = 5 * time.Second

type simulateFlags struct {
	policies, sweeps []string
	workload, page   string
	seed             uint32
	output           cli.Output
}

// Simulate returns `tidemark simulate`.
func Simulate() *cobra.Command {
	var f simulateFlags
	var policies strings.Builder
	for _, policy := range world.AllPolicies {
		fmt.Fprintf(&policies, "\n  %-13s %s%s", policy.Name, map[bool]string{true: "a model: "}[policy.Model], policy.About)
	}
	command := &cobra.Command{
		Use:   "simulate SCENARIO",
		Short: "Compare the cost and the waits of policies and settings, without a cluster",
		Long: `Play a scenario through Tidemark's own cores in virtual time, against a model of Cluster Autoscaler.
The same seed gives the same result. Each of these policies gets the same work:
` + policies.String() + `

With --sweep, Tidemark plays each setting instead, and the cheapest that meets the scenario's target is named.

For a scenario from tidemark record, present, tidemark and foresight are played unless --policy names others,
and what really happened is shown beside present.`,
		Example: `  tidemark simulate examples/simulate/classroom.yaml --html report.html
  tidemark simulate classroom.yaml --sweep buffer=0..120:20 --sweep timeout=30m,1h
  tidemark events --since all --no-follow -o json > week.json
  tidemark simulate mine.yaml --workload week.json
  tidemark record --out week --duration 168h && tidemark simulate week/scenario.yaml`,
		Args: oneFile("give one scenario, such as examples/simulate/classroom.yaml"),
		RunE: func(command *cobra.Command, args []string) error {
			command.SilenceUsage = true
			return f.run(command, args[0])
		},
	}
	flags := command.Flags()
	flags.StringSliceVar(&f.policies, "policy", nil, "play only these `NAMES`")
	flags.StringArrayVar(&f.sweeps, "sweep", nil,
		"try `SETTING=VALUES`: buffer[.NAME] (fixed seats), timeout, node-size[.POOL] (cores) or reserve-after, with a list or FIRST..LAST:STEP; repeat to combine")
	flags.StringVar(&f.workload, "workload", "", "a CSV or a `FILE` of recorded events, in place of the scenario's workload.file")
	flags.StringVar(&f.page, "html", "", "also write a self-contained page with charts to `FILE`")
	flags.Uint32Var(&f.seed, "seed", 0, "a `NUMBER` in place of the scenario's seed")
	f.output.AddFlags(command)
	return command
}

func (f *simulateFlags) run(command *cobra.Command, path string) error {
	if err := f.checkPage(); err != nil {
		return fmt.Errorf("--html: %w", err)
	}
	raw, err := readUpTo(path, config.MaxBytes)
	if err != nil {
		return err
	}
	s, problems := scenario.ReadBeside(path, raw, cli.Beside(path))
	for _, problem := range problems {
		command.PrintErrln(problem)
	}
	if s == nil {
		return fmt.Errorf("%s is not valid: %s", path, wording.Count(len(problems.Errors()), string(yamlfile.Error)))
	}
	if command.Flags().Changed("seed") {
		s.Seed = int(f.seed)
	}
	jobs, err := f.jobs(s, filepath.Dir(path), func(text string) { cli.NewPrinter(command.ErrOrStderr()).Line("Warning: %s.", text) })
	if err != nil {
		return err
	}
	plays, err := f.plays(s, jobs)
	if err != nil {
		return err
	}
	results, err := playAll(command.Context(), plays, jobs, command.ErrOrStderr())
	if err != nil {
		return err
	}
	r := report.New(filepath.Base(path), s, results, len(f.sweeps) > 0)
	if err := f.output.Print(command.OutOrStdout(), r, r.Print); err != nil || f.page == "" {
		return err
	}
	page, err := os.Create(f.page)
	if err != nil {
		return err
	}
	return errors.Join(r.WritePage(page), page.Close())
}

// checkPage finds a slip before the run: a folder that is not there, or a file that is no page, such as the scenario.
func (f *simulateFlags) checkPage() error {
	if f.page == "" {
		return nil
	}
	if info, err := os.Stat(f.page); err != nil || !info.Mode().IsRegular() && !info.IsDir() {
		_, err = os.Stat(filepath.Dir(f.page))
		return err
	}
	start, err := readUpTo(f.page, 0)
	if err == nil && len(start) > 0 && start[0] != '<' {
		return fmt.Errorf("%s is not a page, so it is not overwritten", f.page)
	}
	return err
}

// jobs also gives the scenario its imported history.
func (f *simulateFlags) jobs(s *scenario.Scenario, dir string, warn func(string)) (jobs []workload.Job, err error) {
	var files [2]workload.File
	for i, path := range []string{cmp.Or(f.workload, beside(dir, s.Workload.File)), beside(dir, s.History.File)} {
		if path == "" {
			continue
		}
		file, closer, err := workload.Open(path)
		if err != nil {
			return nil, fmt.Errorf("reading the %s: %w", []string{"workload", "history"}[i], err)
		}
		defer closer.Close()
		files[i] = file
	}
	if jobs, err = workload.Build(s, files[0], warn); err == nil {
		s.Imported, err = workload.History(s, files[1], warn)
	}
	return jobs, err
}

func beside(dir, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

type play struct {
	*scenario.Scenario
	policy world.Policy
}

func (f *simulateFlags) plays(s *scenario.Scenario, jobs []workload.Job) (plays []play, err error) {
	if len(f.sweeps) > 0 {
		if len(f.policies) > 0 {
			return nil, errors.New("--sweep plays Tidemark alone: leave out --policy")
		}
		variants, err := s.Sweep(f.sweeps)
		for _, variant := range variants {
			policy := world.Tidemark
			policy.Name, policy.About = variant.Name, ""
			plays = append(plays, play{variant.Scenario, policy})
		}
		return plays, err
	}
	var names []string
	for _, policy := range world.AllPolicies {
		names = append(names, policy.Name)
		if len(f.policies) == 0 && policy.Suits(s, jobs) || slices.Contains(f.policies, policy.Name) {
			plays = append(plays, play{s, policy})
		}
	}
	for _, name := range f.policies {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no policy %q: choose among %s", name, strings.Join(names, ", "))
		}
	}
	return plays, nil
}

// playAll plays side by side. The plays share nothing that changes, so that does not affect their results.
func playAll(ctx context.Context, plays []play, jobs []workload.Job, progress io.Writer) ([]world.Result, error) {
	results, done := make([]world.Result, len(plays)), make([]atomic.Uint64, len(plays))
	finished := make(chan error, 1)
	go func() {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(runtime.GOMAXPROCS(0))
		for i, p := range plays {
			group.Go(func() (err error) {
				results[i], err = world.Play(ctx, p.Scenario, p.policy, jobs, func(share float64) { done[i].Store(math.Float64bits(share)) })
				return err
			})
		}
		finished <- group.Wait()
	}()
	ticker := time.NewTicker(progressEvery)
	defer ticker.Stop()
	for {
		select {
		case err := <-finished:
			return results, err
		case <-ticker.C:
			var sum float64
			for i := range done {
				sum += math.Float64frombits(done[i].Load())
			}
			fmt.Fprintf(progress, "simulated %.0f%%\n", 100*sum/float64(len(plays)))
		}
	}
}
