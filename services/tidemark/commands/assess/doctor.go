package assess

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/doctor"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

// The exit statuses of doctor, other than 0.
const (
	exitFindings      = 1
	exitCouldNotCheck = 2
)

const maxStartTimeout = 24 * time.Hour

type doctorFlags struct {
	cluster cli.Cluster
	api     cli.API
	output  cli.Output

	timeout, startTimeout, slowBoot, idleGPU time.Duration
	spawnLimit, failureLimit, cutoff         int32
	ignore                                   []string
}

// Doctor returns `tidemark doctor`.
func Doctor() *cobra.Command {
	var f doctorFlags
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Find the mistakes that keep people waiting for nodes",
		Long: `Check placeholders, pools, schedules and hubs, and print each mistake with its evidence and its fix.

It needs only a kubeconfig and read access, so it works before Tidemark is installed. It changes
nothing. Where Tidemark is installed, or culling or gpuUse is configured, it also asks the running
Tidemark about its culler, its ledger and idle GPUs, with the token that the command status uses. It
reads no other Secret. What it cannot read or ask is listed as not checked.

The exit status is 0 if the cluster is healthy, 1 if there are findings, and 2 if there are none
but something could not be checked.`,
		Example: `  tidemark doctor
  tidemark doctor --hub-start-timeout 15m --ignore pool-slow -o json`,
		Args: func(command *cobra.Command, args []string) error { return couldNotCheck(cobra.NoArgs(command, args)) },
		RunE: func(command *cobra.Command, _ []string) error {
			report, err := f.run(command)
			switch {
			case err != nil:
				return couldNotCheck(err)
			case report.Status == doctor.Unhealthy:
				return service.Exit{Status: exitFindings}
			case report.Status == doctor.Incomplete:
				return service.Exit{Status: exitCouldNotCheck}
			default:
				return nil
			}
		},
	}
	command.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return couldNotCheck(fmt.Errorf("%w (see %s --help)", err, command.CommandPath()))
	})
	flags := command.Flags()
	flags.DurationVar(&f.startTimeout, "hub-start-timeout", 0, "the hubs' singleuser.startTimeout as a `DURATION`, where it cannot be read (assumed: 5m)")
	flags.Int32Var(&f.spawnLimit, "hub-spawn-limit", 0, "the hubs' hub.concurrentSpawnLimit, where it cannot be read; a `NUMBER`, or 0 for none (assumed: 64)")
	flags.Int32Var(&f.failureLimit, "hub-failure-limit", 0, "the hubs' hub.consecutiveFailureLimit, where it cannot be read; a `NUMBER`, or 0 for none (assumed: 5)")
	flags.Int32Var(&f.cutoff, "priority-cutoff", 0, "`PRIORITY` below which Cluster Autoscaler ignores a pod, where it cannot be read (assumed: -10)")
	flags.DurationVar(&f.slowBoot, "slow-boot", 5*time.Minute, "`DURATION` of the median boot from which a pool counts as slow")
	flags.DurationVar(&f.idleGPU, "idle-gpu", doctor.DefaultIdleGPU, "`DURATION` from which a pod's idle GPU is a finding")
	flags.StringSliceVar(&f.ignore, "ignore", nil, "`CODE` of a finding that you accept; may be repeated")
	flags.DurationVar(&f.timeout, "timeout", 5*time.Minute, "`DURATION` after which reading the cluster stops")
	f.cluster.AddFlags(command)
	flags.Lookup("namespace").Usage = "read pods and workloads in this `NAMESPACE` only (default all)"
	f.api.AddFlags(command)
	f.output.AddFlags(command)
	return command
}

// couldNotCheck keeps an error's exit status apart from that of findings.
func couldNotCheck(err error) error {
	if err == nil {
		return nil
	}
	return service.Exit{Status: exitCouldNotCheck, Err: err}
}

func (f *doctorFlags) options(given func(flag string) bool) (options doctor.Options, err error) {
	if given("hub-start-timeout") {
		if f.startTimeout < time.Second || f.startTimeout > maxStartTimeout {
			return options, fmt.Errorf("--hub-start-timeout is %s: want 1s to %.0fh", f.startTimeout, maxStartTimeout.Hours())
		}
		options.HubStartSeconds = new(int32(f.startTimeout.Seconds()))
	}
	if given("hub-spawn-limit") {
		options.HubSpawnLimit = &f.spawnLimit
	}
	if given("hub-failure-limit") {
		options.HubFailureLimit = &f.failureLimit
	}
	if given("priority-cutoff") {
		options.PriorityCutoff = &f.cutoff
	}
	for _, code := range f.ignore {
		if !slices.Contains(doctor.Codes(), doctor.Code(code)) {
			return options, fmt.Errorf("--ignore has the unknown code %q: want one of %s", code, joinCodes(doctor.Codes()))
		}
		options.Ignore = append(options.Ignore, doctor.Code(code))
	}
	options.SlowBoot, options.IdleGPU = f.slowBoot, f.idleGPU
	switch {
	case f.slowBoot <= 0:
		return options, errors.New("--slow-boot must be above zero")
	case f.idleGPU <= 0:
		return options, errors.New("--idle-gpu must be above zero")
	case f.spawnLimit < 0:
		return options, errors.New("--hub-spawn-limit must be 0 or more")
	case f.failureLimit < 0:
		return options, errors.New("--hub-failure-limit must be 0 or more")
	case f.timeout <= 0:
		return options, errors.New("--timeout must be above zero")
	}
	return options, nil
}

func (f *doctorFlags) run(command *cobra.Command) (report doctor.Report, err error) {
	options, err := f.options(command.Flags().Changed)
	if err != nil {
		return report, err
	}
	client, err := f.cluster.Connect()
	if err != nil {
		return report, err
	}
	ctx, cancel := context.WithTimeout(command.Context(), f.timeout)
	defer cancel()
	taken, err := snapshot.Read(ctx, client, snapshot.Options{Home: f.cluster.Home(), Namespace: f.cluster.GivenNamespace()})
	if err != nil {
		return report, err
	}
	if parts := doctor.PartsToAsk(taken, command.Flags().Changed("server")); len(parts) > 0 {
		if err := f.askTidemark(ctx, taken); err != nil {
			for _, part := range parts {
				taken.Unread[part] = err.Error()
			}
		}
	}
	report = doctor.Examine(taken, options)
	return report, f.output.Print(command.OutOrStdout(), report, func(p *cli.Printer) { printDoctorReport(p, report) })
}

func (f *doctorFlags) askTidemark(ctx context.Context, taken *snapshot.Snapshot) error {
	client, err := f.api.Client(ctx)
	if err != nil {
		return err
	}
	client.Patience = api.StartPatience
	status, err := api.Get[api.Status](ctx, client, "/status")
	switch {
	case err != nil:
		return err
	case status.View.Stale:
		return errors.New("the running Tidemark's view is stale: " + status.View.Reason)
	case status.Problems == nil:
		return errors.New("the running Tidemark does not report problems: upgrade it")
	default:
		taken.Reported, taken.IdleGPUs = status.Problems, status.IdleGPUs
		return nil
	}
}

func printDoctorReport(p *cli.Printer, report doctor.Report) {
	severities := map[doctor.Severity]int{}
	for _, finding := range report.Findings {
		severities[finding.Severity]++
		printFinding(p, finding)
	}
	for _, gap := range report.NotChecked {
		p.Line("%s for lack of %s", cli.Styled{Style: cli.Yellow, Text: "NOT CHECKED"}, gap.What)
		p.Line("  Cause: %s\n  Checks: %s\n", gap.Reason, joinCodes(gap.Codes))
	}
	for _, note := range report.Notes {
		p.Line("Note: %s", note)
	}
	switch {
	case report.Status == doctor.Healthy:
		p.Line("%s", cli.Styled{Style: cli.Green, Text: "Healthy: no findings."})
	case report.Status == doctor.Incomplete:
		p.Line("No findings, but not everything could be checked.")
	case len(report.NotChecked) > 0:
		p.Line("Errors: %d. Warnings: %d. Not everything could be checked.", severities[doctor.Error], severities[doctor.Warning])
	default:
		p.Line("Errors: %d. Warnings: %d.", severities[doctor.Error], severities[doctor.Warning])
	}
}

func printFinding(p *cli.Printer, finding doctor.Finding) {
	severity := cli.Styled{Style: cli.Yellow, Text: strings.ToUpper(string(finding.Severity))}
	if finding.Severity == doctor.Error {
		severity.Style = cli.Red
	}
	p.Line("%s %s: %s", severity, cli.Styled{Style: cli.Bold, Text: string(finding.Code)}, finding.Subject)
	p.Line("  %s\n  Evidence:", finding.Summary)
	for _, evidence := range finding.Evidence {
		p.Line("    - %s", evidence)
	}
	p.Line("  Fix:")
	for _, step := range finding.Fix {
		p.Line("    - %s", step.Text)
		for _, line := range step.Lines {
			p.Line("        %s", line)
		}
	}
	p.Line("")
}

func joinCodes(codes []doctor.Code) string {
	names := make([]string, len(codes))
	for i, code := range codes {
		names[i] = string(code)
	}
	return strings.Join(names, ", ")
}
