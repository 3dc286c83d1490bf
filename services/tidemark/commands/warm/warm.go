// Package warm is `tidemark warm`, which asks for seats ahead of a rollout or an event.
package warm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

const (
	maxWarmFor = 7 * 24 * time.Hour
	// kubeTimeout bounds a command's few calls to the API server.
	kubeTimeout = 30 * time.Second
)

type warmFlags struct {
	cluster cli.Cluster
	api     cli.API
	output  cli.Output

	name, like, pool, queue string
	requests                map[string]string
	images, claimTemplates  []string
	seats                   int
	lifetime, timeout       time.Duration
	wait, cancel            bool
	// given reports whether a flag was set, if only to nothing.
	given func(flag string) bool
}

// warmResult is what the command prints.
type warmResult struct {
	Name   string `json:"name"`
	Buffer string `json:"buffer"`
	// State is requested, warm or cancelled.
	State string           `json:"state"`
	Spec  cluster.WarmSpec `json:"spec,omitzero"`
}

// Command returns `tidemark warm`.
func Command() *cobra.Command {
	var f warmFlags
	command := &cobra.Command{
		Use:   "warm [NAME] (--like KIND/NAME | --requests LIST) [flags]",
		Short: "Have a node ready before a pod needs it",
		Long: `Ask for warm seats for a while, so that the next pods of a workload start at once.

The request is a WarmRequest or, if the cluster lacks that definition, a ConfigMap in Tidemark's
namespace. It is removed when its seats have been taken or its time is up. Only its NAME, or the
--like that made it, changes or cancels a request. The name defaults to the workload's
NAMESPACE-NAME, or else the pool's. Only a kubeconfig is needed.`,
		Example: `  tidemark warm --like deployment/ranker -n search --for 30m --wait && kubectl -n search rollout restart deployment/ranker
  tidemark warm workshop --pool gpu --requests cpu=4,memory=16Gi,nvidia.com/gpu=1 --seats 20 --for 3h
  tidemark warm workshop --cancel`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			f.given = command.Flags().Changed
			if len(args) > 0 {
				f.name = args[0]
			}
			return f.run(command)
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.like, "like", "", "make the seats like the pods of `KIND/NAME`: a deployment, statefulset or pod")
	flags.StringVar(&f.pool, "pool", "", "`NAME` of the pool to warm")
	flags.StringToStringVar(&f.requests, "requests", nil, "size of a seat, as a `LIST` such as cpu=2,memory=8Gi")
	flags.StringVar(&f.queue, "queue", "", "never warm more than this `QUEUE` could use, with or without \"root.\" (default the workload's)")
	flags.StringSliceVar(&f.images, "image", nil, "`IMAGE` to pull ahead in place of the workload's; may be repeated, and \"\" pulls none")
	flags.StringSliceVar(&f.claimTemplates, "claim-template", nil, "`NAME` of a ResourceClaimTemplate in Tidemark's namespace that each seat claims, in place of the workload's; may be repeated, and \"\" claims none")
	flags.IntVar(&f.seats, "seats", 1, "`NUMBER` of seats")
	flags.DurationVar(&f.lifetime, "for", 30*time.Minute, "`DURATION` after which seats that nobody took are given back")
	flags.BoolVar(&f.wait, "wait", false, "show progress, and return once the seats are warm or an image cannot be pulled")
	flags.DurationVar(&f.timeout, "timeout", 0, "`DURATION` after which --wait gives up (default until the request expires)")
	flags.BoolVar(&f.cancel, "cancel", false, "remove the request")
	command.MarkFlagsMutuallyExclusive("wait", "cancel")
	f.cluster.AddFlags(command)
	f.api.AddFlags(command)
	f.output.AddFlags(command)
	return command
}

func (f *warmFlags) validate() error {
	switch {
	case f.cancel && f.name == "" && f.like == "":
		return errors.New("--cancel needs the request's name, or the --like that made it")
	case !f.cancel && f.like == "" && len(f.requests)+len(f.claimTemplates) == 0:
		return errors.New("say how large a seat is, with --like deployment/NAME or --requests cpu=2,memory=8Gi")
	case f.lifetime < time.Second || f.lifetime > maxWarmFor:
		return fmt.Errorf("--for is %s: want 1s to %.0fh, or a buffer for longer", f.lifetime, maxWarmFor.Hours())
	case f.seats < 1 || f.seats > cluster.MaxSeats:
		return fmt.Errorf("--seats is %d: want 1 to %d", f.seats, cluster.MaxSeats)
	case f.timeout < 0 || f.timeout > 0 && !f.wait:
		return errors.New("--timeout needs --wait, and a duration above zero")
	}
	return nil
}

func (f *warmFlags) run(command *cobra.Command) error {
	if err := f.validate(); err != nil {
		return err
	}
	client, err := f.cluster.Connect()
	if err != nil {
		return err
	}
	var like workloadRef
	if f.like != "" {
		if like, err = parseWorkload(f.like, &f.cluster); err != nil {
			return err
		}
	}
	name := cmp.Or(f.name, requestName(like, f.pool))
	result := warmResult{Name: name, Buffer: cluster.WarmBuffer(name), State: "requested"}
	notes := cli.NewPrinter(command.ErrOrStderr())
	ctx, cancel := context.WithTimeout(command.Context(), kubeTimeout)
	defer cancel()

	requests := &requester{client: client, home: f.cluster.Home(), notes: notes, request: &result, named: f.name != "", like: like}
	if requests.storage, err = storageOf(ctx, client, requests.home); err != nil {
		return err
	}
	if f.cancel {
		if err := requests.cancel(ctx); err != nil {
			return err
		}
		result.State = "cancelled"
		return f.print(command, result)
	}
	result.Spec, err = f.spec(ctx, client, like, notes)
	if err != nil {
		return err
	}
	if err := requests.store(ctx); err != nil {
		return err
	}
	if f.wait {
		// The wait needs only Kubernetes: without the API it just shows no due time.
		requests.api, _ = f.api.Client(ctx)
		notes.Line("Requested %s.", result.summary())
		ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt)
		defer stop()
		if err := requests.wait(ctx, f.timeout); err != nil {
			return err
		}
		result.State = "warm"
	}
	return f.print(command, result)
}

func (f *warmFlags) print(command *cobra.Command, result warmResult) error {
	return f.output.Print(command.OutOrStdout(), result, func(p *cli.Printer) {
		switch result.State {
		case "cancelled":
			p.Line("Cancelled %s.", result.Name)
		case "warm":
			p.Line("%s %s.", cli.Styled{Style: cli.Green, Text: "Warm:"}, result.summary())
		default:
			p.Line("Requested %s.\nFollow it with: tidemark buffers %s", result.summary(), result.Buffer)
		}
	})
}

func (r *warmResult) summary() string {
	size := r.Spec.Requests.String()
	for _, template := range r.Spec.ClaimTemplates {
		size = strings.TrimPrefix(size+", a claim from "+template, ", ")
	}
	return fmt.Sprintf("%s of %s as %s, until %s", wording.Count(r.Spec.Seats, "seat"), size, r.Name, cli.TimeNear(r.Spec.Expires, time.Now()))
}

// spec starts from the workload, if there is one, and lets the flags override it.
func (f *warmFlags) spec(ctx context.Context, client kubernetes.Interface, like workloadRef, notes *cli.Printer) (spec cluster.WarmSpec, err error) {
	var rules queueRules
	if f.like != "" || f.queue != "" {
		if rules, err = readQueueRules(ctx, client, f.cluster.Home()); err != nil {
			return spec, err
		}
	}
	if f.like != "" {
		if spec, err = like.spec(ctx, client, rules, notes); err != nil {
			return spec, err
		}
	}
	if spec.ClaimTemplates = f.claimTemplates; f.like != "" && !f.given("claim-template") {
		if spec.ClaimTemplates, err = like.claimTemplates(ctx, client, f.cluster.Home()); err != nil {
			return spec, err
		}
	}
	requests := spec.Requests.Values()
	for name, text := range f.requests {
		amount, err := config.ParseAmount(strings.TrimSpace(name), text)
		if err != nil {
			return spec, fmt.Errorf("--requests cannot have %q of %q: %w", text, name, err)
		}
		requests[amount.Name] = amount.Value
		if amount.Value == 0 {
			delete(requests, amount.Name)
		}
	}
	if len(requests)+len(spec.ClaimTemplates) == 0 {
		return spec, errors.New("a seat that requests nothing keeps nothing warm: give its size with --requests")
	}
	spec.Requests, spec.Pool, spec.Seats = resources.FromValues(requests), f.pool, f.seats
	spec.Expires = time.Now().Add(f.lifetime).UTC().Round(time.Second)
	if f.given("queue") {
		spec.Queue = f.queue
	}
	if spec.Queue != "" {
		spec.Queue, err = rules.resolve(ctx, spec.Queue)
		if err != nil {
			return spec, fmt.Errorf("%w: give --queue one that `tidemark queues` lists", err)
		}
	}
	if f.given("image") {
		spec.Images = f.images
	}
	return spec, nil
}

// kubeError puts an error of the API server into words.
func kubeError(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(kube.Explain(err))
}
