package devices

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
)

// The API server drops the fields of a feature that is off, so having it on here changes nothing there.
var features = structured.Features{
	AdminAccess: true, PrioritizedList: true, PartitionableDevices: true, DeviceTaints: true,
	DeviceBindingAndStatus: true, ConsumableCapacity: true, FractionalCapacityRange: true,
}

// The allocator backtracks, and a step is one device tried in one place. A search that needs more than quickSteps
// waits its turn, and one that needs more than mostSteps rules the node out, as a timeout does in kube-scheduler.
const quickSteps, mostSteps, stepWork = 256, 50_000, 2

// The tenants' selectors have been evaluated already, at a pace of our choosing. The allocator
// is given each answer as an attribute, and a selector that reads it.
const answerDomain = "tidemark.dev"

var answerSelectors = sync.OnceValue(func() *cel.Cache { return cel.NewCache(1024, celFeatures) })

// satisfies is the exact answer.
func (r *Registry) satisfies(d *Demand, o *offer) bool {
	if o.stock.serial == 0 {
		// Nothing is remembered of a node that is to come, so a long search would be repeated in every turn.
		results, _, err := r.allocate(o, quickSteps)
		return results != nil || errors.Is(err, errTooManySteps)
	}
	question := searchID{d.Key, o.stock.serial, o.fingerprint()}
	found, known := r.searches[question]
	if !known {
		found = r.search(d, o, question)
	}
	if found.failure != nil {
		if len(r.failures) >= maxAnswers {
			clear(r.failures)
		}
		r.failures[d.Key] = "A selector of one of its resource claims fails on a device: " + firstLine(found.failure) + "."
	}
	return found.fits
}

// search remembers an outcome that took long to find.
func (r *Registry) search(d *Demand, o *offer, question searchID) (found outcome) {
	if !r.pacing.allows(d, 0, r.now) {
		return found
	}
	results, steps, err := r.allocate(o, quickSteps)
	if errors.Is(err, errTooManySteps) {
		if r.pacing.spend(d.Key, steps*stepWork); !r.pacing.allows(d, mostSteps*stepWork, r.now) {
			return found
		}
		results, steps, err = r.allocate(o, mostSteps)
	}
	if found.fits = results != nil; err != nil {
		found.failure = o.failedSelector()
	}
	if steps > o.straightSteps() {
		if r.pacing.spend(d.Key, steps*stepWork); len(r.searches) >= maxAnswers {
			clear(r.searches)
		}
		r.searches[question] = found
	}
	return found
}

// searchID is all that the outcome of a search depends on.
type searchID struct {
	demand      string
	stock, uses uint64
}

type outcome struct {
	fits bool
	// failure is that of a selector.
	failure error
}

func (o *offer) fingerprint() (sum uint64) {
	for _, u := range o.uses {
		sum = sum*0x9e3779b97f4a7c15 + u.serial
	}
	return sum + uint64(len(o.specs))<<56
}

// straightSteps is more than a search takes that hardly backtracks.
func (o *offer) straightSteps() int { return 16 + 2*len(o.matches) + 2*len(o.stock.devices) }

func (o *offer) failedSelector() error {
	for _, found := range slices.Concat(o.matches...) {
		if found.err != nil {
			return found.err
		}
	}
	return nil
}

// allocate returns a result for each spec, or nil.
func (r *Registry) allocate(o *offer, limit int) (results []resourcev1.AllocationResult, steps int, err error) {
	ctx := &stepCounter{Context: logr.NewContext(context.Background(), logr.Discard()), limit: limit}
	allocator, err := structured.NewAllocator(ctx, features, o.allocated(), classLister{r.inventory}, o.slices(), answerSelectors())
	if err == nil {
		results, err = allocator.Allocate(ctx, &o.stock.node, o.claims())
	}
	return results, ctx.steps, err
}

var errTooManySteps = errors.New("too many steps")

// stepCounter ends a search by its length and not by a clock. The allocator asks for Err at each step.
type stepCounter struct {
	context.Context //nolint:containedctx // It is one.
	steps, limit    int
}

func (c *stepCounter) Err() error {
	if c.steps++; c.steps > c.limit {
		return errTooManySteps
	}
	return nil
}

func (o *offer) allocated() structured.AllocatedState {
	allocated := structured.AllocatedState{
		AllocatedDevices: sets.New[structured.DeviceID](), AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity: structured.NewConsumedCapacityCollection(),
	}
	for _, u := range o.uses {
		id := structured.MakeDeviceID(u.result.Driver, u.result.Pool, u.result.Device)
		if u.result.ShareID == nil {
			allocated.AllocatedDevices.Insert(id)
			continue
		}
		allocated.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, u.result.ShareID))
		allocated.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, u.result.ConsumedCapacity))
	}
	return allocated
}

func answerName(alternative int) string { return fmt.Sprint("a", alternative) }

// slices lists each device with its answers, and with the attributes that constraints compare.
func (o *offer) slices() (all []*resourcev1.ResourceSlice) {
	place := make(map[string]int, len(o.order))
	index := make(map[*device]int, len(o.stock.devices))
	for i, d := range o.stock.devices {
		index[d] = i
	}
	for rank, i := range o.order {
		place[o.stock.devices[i].Name] = rank
	}
	compares := slices.ContainsFunc(o.specs, func(s *spec) bool { return len(s.Constraints) > 0 })
	for _, p := range o.stock.pools {
		var own []*resourcev1.ResourceSlice
		for _, listing := range p.slices {
			object := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: listing.Name}, Spec: listing.Spec}
			object.Spec.Devices = make([]resourcev1.Device, len(listing.devices))
			for i, d := range listing.devices {
				at, reached := index[d]
				object.Spec.Devices[i] = o.present(d, at, reached, compares)
			}
			slices.SortStableFunc(object.Spec.Devices, func(a, b resourcev1.Device) int { return place[a.Name] - place[b.Name] })
			own = append(own, object)
		}
		all = append(all, countersApart(own)...)
	}
	return all
}

// countersApart moves a pool's counters to slices of their own. Kubernetes 1.34 demands that they
// are listed with the devices that draw on them, and the allocator ignores the devices of such a slice.
func countersApart(pool []*resourcev1.ResourceSlice) []*resourcev1.ResourceSlice {
	listed := len(pool)
	for _, s := range pool[:listed] {
		if len(s.Spec.SharedCounters) > 0 && len(s.Spec.Devices) > 0 {
			counters := *s
			counters.Name, counters.Spec.Devices, s.Spec.SharedCounters = s.Name+"/counters", nil, nil
			pool = append(pool, &counters)
		}
	}
	for _, s := range pool {
		s.Spec.Pool.ResourceSliceCount += int64(len(pool) - listed)
	}
	return pool
}

// present leaves out the answer of a selector that failed. The allocator then fails too, if it gets as far as that device.
func (o *offer) present(d *device, at int, reached, compares bool) resourcev1.Device {
	listed := d.Device
	listed.Attributes = make(map[resourcev1.QualifiedName]resourcev1.DeviceAttribute, len(o.matches))
	if compares {
		maps.Copy(listed.Attributes, d.Attributes)
	}
	for i, row := range o.matches {
		if !reached || row[at].err == nil {
			listed.Attributes[resourcev1.QualifiedName(answerDomain+"/"+answerName(i))] = resourcev1.DeviceAttribute{BoolValue: new(reached && row[at].matches)}
		}
	}
	return listed
}

func (o *offer) claims() (claims []*resourcev1.ResourceClaim) {
	alternative := 0
	next := func() []resourcev1.DeviceSelector {
		alternative++
		return []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: `device.attributes["` + answerDomain + `"].` + answerName(alternative-1)}}}
	}
	for _, s := range o.specs {
		wanted := s.DeviceClaim
		if wanted.Requests = slices.Clone(wanted.Requests); o.hopeful {
			wanted.Constraints = nil
		}
		for i := range wanted.Requests {
			request := &wanted.Requests[i]
			if request.Exactly != nil {
				request.Exactly = new(*request.Exactly)
				request.Exactly.Selectors = next()
			}
			request.FirstAvailable = slices.Clone(request.FirstAvailable)
			for j := range request.FirstAvailable {
				request.FirstAvailable[j].Selectors = next()
			}
		}
		claims = append(claims, &resourcev1.ResourceClaim{Spec: resourcev1.ResourceClaimSpec{Devices: wanted}})
	}
	return claims
}

// classLister gives classes without their selectors, which are part of the answers.
type classLister struct{ inventory *Inventory }

func (l classLister) Get(name string) (*resourcev1.DeviceClass, error) {
	c := l.inventory.class(name)
	if c == nil {
		return nil, errors.New("it does not exist")
	}
	return &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: resourcev1.DeviceClassSpec{Config: c.Config}}, nil
}

func (l classLister) List() ([]*resourcev1.DeviceClass, error) { return nil, errors.ErrUnsupported }
