package forecast

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/warming"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/warming/forecast"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/workload"
)

const (
	callsTimeout = 30 * time.Second
	moment       = "Mon 2006-01-02 15:04"
)

type importer struct {
	buffer, column, timezone, start string
	asRecent, dryRun                bool

	configMaps coreclient.ConfigMapInterface
	now        time.Time
	out        *cli.Printer
}

func (i *importer) run(ctx context.Context, file workload.File) error {
	buffers, err := i.readBuffers(ctx)
	if err != nil {
		return err
	}
	buffer, err := i.choose(buffers)
	if err != nil {
		return err
	}
	zone := buffer.Forecast.Zone()
	arrivals, err := i.read(file, zone)
	if err != nil {
		return err
	}
	times := warming.ArrivalsFor(buffer.Name, buffers, arrivals)
	if len(times) == 0 {
		return fmt.Errorf("%s: by their requests, queue or pool, none of its %s would take a seat of the buffer %s", file.Name, wording.Count(len(arrivals), "arrival"), buffer.Name)
	}
	i.leftOut(len(arrivals)-len(times), "that would take no seat of this buffer")
	history, err := i.historyOf(times, zone)
	if err != nil {
		return fmt.Errorf("%s: %w", file.Name, err)
	}
	if i.dryRun {
		i.out.Line("Nothing was stored, since this is a dry run.")
		return i.out.Err()
	}
	changed, err := i.store(ctx, buffer.Name, history)
	switch {
	case err != nil:
		return fmt.Errorf("storing the history: %s", kube.Explain(err))
	case changed:
		i.out.Line("Added to the history of the buffer %s. A running Tidemark takes it up within five minutes.", buffer.Name)
	default:
		i.out.Line("The history of the buffer %s has all of them already.", buffer.Name)
	}
	return i.out.Err()
}

func (i *importer) readBuffers(ctx context.Context) ([]config.Buffer, error) {
	ctx, cancel := context.WithTimeout(ctx, callsTimeout)
	defer cancel()
	inForce, err := cli.ConfigInForce(ctx, i.configMaps)
	if err != nil {
		return nil, err
	}
	return inForce.Settings.Buffers, nil
}

func (i *importer) choose(buffers []config.Buffer) (*config.Buffer, error) {
	var names []string
	for _, buffer := range buffers {
		if buffer.Forecast != nil {
			names = append(names, buffer.Name)
		}
	}
	name := i.buffer
	switch {
	case len(names) == 0:
		return nil, errors.New("no buffer has a forecast: give one a forecast first, or name Tidemark's namespace with --tidemark-namespace")
	case name == "" && len(names) > 1:
		return nil, fmt.Errorf("several buffers have a forecast: choose among %s with --buffer", strings.Join(names, ", "))
	case name == "":
		name = names[0]
	case !slices.Contains(names, name):
		return nil, fmt.Errorf("there is no buffer %s with a forecast: %s", wording.Quote(name), wording.Suggest(name, names))
	}
	return &buffers[slices.IndexFunc(buffers, func(b config.Buffer) bool { return b.Name == name })], nil
}

func (i *importer) read(file workload.File, zone *time.Location) (_ []warming.Arrival, err error) {
	log := workload.Log{File: file, Column: i.column, Zone: zone}
	if i.timezone != "" {
		if log.Zone, err = time.LoadLocation(i.timezone); err != nil {
			return nil, fmt.Errorf("--timezone cannot be %s: write an IANA name such as Europe/Berlin", wording.Quote(i.timezone))
		}
	}
	if i.start != "" {
		if log.Start, err = time.ParseInLocation(time.DateOnly, i.start, log.Zone); err != nil {
			return nil, fmt.Errorf("--start cannot be %s: write year, month and day, such as 2027-01-19", wording.Quote(i.start))
		}
	}
	return log.Arrivals()
}

// historyOf also says what it holds, by which a wrong column or time zone shows.
func (i *importer) historyOf(times []time.Time, zone *time.Location) (forecast.History, error) {
	if i.asRecent {
		i.out.Line("Moved by %s.", wording.Count(forecast.MoveUpTo(times, i.now, zone), "week"))
	}
	history, held := forecast.Imported(times, i.now, zone)
	future := len(slices.DeleteFunc(slices.Clone(times), func(at time.Time) bool { return !at.After(i.now) }))
	if len(held) == 0 {
		return history, fmt.Errorf("no arrival is from the last four weeks, and the latest is of %s: add --as-recent to let them stand for those weeks",
			slices.MaxFunc(times, time.Time.Compare).In(zone).Format(moment))
	}
	i.leftOut(future, "in the future: check the time zone")
	i.leftOut(len(times)-len(held)-future, "from before the last four weeks")
	at, most := history.Busiest()
	i.out.Line("Read %s, from %s to %s (%s). The busiest five minutes had %d, from %s.", wording.Count(len(held), "arrival"),
		held[0].In(zone).Format(moment), held[len(held)-1].In(zone).Format(moment), zone, most, at.In(zone).Format(moment))
	return history, nil
}

func (i *importer) leftOut(count int, why string) {
	if count > 0 {
		i.out.Line("Left out %s %s.", wording.Count(count, "arrival"), why)
	}
}

// store merges as the signaler does, so that neither loses what the other has written.
func (i *importer) store(ctx context.Context, name string, history forecast.History) (changed bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, callsTimeout)
	defer cancel()
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultRetry, raced, func() error {
		configMap, err := i.configMaps.Get(ctx, forecast.ConfigMapName, metav1.GetOptions{})
		missing := apierrors.IsNotFound(err)
		if missing {
			configMap = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: forecast.ConfigMapName}}
		} else if err != nil {
			return err
		}
		stored, err := forecast.Read(configMap)
		if err != nil {
			return err
		}
		all := stored.Merge(forecast.Histories{name: history})
		if _, kept := all[name]; !kept {
			return fmt.Errorf("the ConfigMap %s has %d newer histories, which is all that it holds", forecast.ConfigMapName, forecast.MaxBuffers)
		}
		if changed = !reflect.DeepEqual(all, stored.Merge(nil)); !changed {
			return nil
		}
		if err := all.WriteTo(configMap); err != nil {
			return err
		}
		if missing {
			_, err = i.configMaps.Create(ctx, configMap, metav1.CreateOptions{})
		} else {
			_, err = i.configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
		}
		return err
	})
	return changed, err
}
