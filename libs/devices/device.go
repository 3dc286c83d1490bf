package devices

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// whole is all of one device.
const whole = resources.Thousandths

type poolID struct{ driver, pool string }

type deviceID struct {
	poolID
	name string
}

func idOf(result *resourcev1.DeviceRequestAllocationResult) deviceID {
	return deviceID{poolID{result.Driver, result.Pool}, result.Device}
}

// device is one that a slice lists, with the taints that rules give it.
type device struct {
	resourcev1.Device
	id deviceID
	// node is empty for a device that several nodes may reach.
	node string
	// classes is those that it is in, by name.
	classes     []*class
	accelerator bool

	// These are worked out when first needed.
	sum   []byte
	rated rated
}

type class struct {
	*cluster.DeviceClass
	// room is the resource under which its devices are counted on nodes.
	room      string
	selectors []*selector
}

func (d *device) isIn(name string) bool {
	return slices.ContainsFunc(d.classes, func(c *class) bool { return c.Name == name })
}

func (d *device) shareable() bool { return ptr.Deref(d.AllowMultipleAllocations, false) }

// digest differs between devices that a selector could tell apart.
func (d *device) digest() []byte {
	if d.sum == nil {
		d.sum = []byte(digestOf(d.id.driver, d.AllowMultipleAllocations, d.Attributes, d.Capacity))
	}
	return d.sum
}

func digestOf(values ...any) string {
	text, _ := json.Marshal(values) // plain data, which cannot fail to encode
	sum := sha256.Sum256(text)
	return string(sum[:16])
}

// hasAttributes compares values as text, as an operator writes them.
func (d *device) hasAttributes(wanted map[string]string) bool {
	for name, value := range wanted {
		domain, short, qualified := strings.Cut(name, "/")
		if !qualified {
			domain, short = d.id.driver, name
		}
		a := lookUp(d.Attributes, d.id.driver, field{domain: domain, short: resourcev1.QualifiedName(short), qualified: resourcev1.QualifiedName(domain + "/" + short)})
		if text := string(appendAttribute(nil, a)); a == nil || text != value && text != strconv.Quote(value) && ptr.Deref(a.VersionValue, "") != value {
			return false
		}
	}
	return true
}

// part is how much of a device an allocation has, in thousandths. A share may have more of one capacity than of another.
// The least of those never add up to more than a device, so they measure room. The most is what is charged.
type part struct{ least, most int64 }

func (d *device) partOf(result *resourcev1.DeviceRequestAllocationResult) part {
	if ptr.Deref(result.AdminAccess, false) {
		return part{}
	}
	if result.ShareID == nil {
		return part{whole, whole}
	}
	p, limited := part{least: whole}, false
	for name, capacity := range d.Capacity {
		if size := capacity.Value.AsApproximateFloat64(); size > 0 {
			consumed := result.ConsumedCapacity[name]
			share := int64(min(whole, whole*consumed.AsApproximateFloat64()/size+1e-6))
			p, limited = part{min(p.least, share), max(p.most, share)}, limited || consumed.Sign() > 0
		}
	}
	if !limited {
		// Nothing keeps it from using all of the device.
		return part{0, whole}
	}
	return part{p.least, max(1, p.most)}
}
