package posting

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const groups = `
partitions:
- name: default
  queues:
  - name: root
    submitacl: "*"
    queues:
    - name: lab
      resources: {guaranteed: {nvidia.com/gpu: 6}}
      queues: [{name: vision, resources: {guaranteed: {nvidia.com/gpu: 4}}}, {name: guests}]
    - name: open
`

func TestAGuaranteeIsSharedInProportionAndTheRestIsBorrowed(t *testing.T) {
	r := newRig(t, groups, "")
	r.node("n", 32, nil)
	r.pod("a", "n", "root.lab.vision", "ada", 2)
	b := r.pod("b", "n", "root.lab.vision", "bob", 6)
	r.pod("c", "n", "root.lab.guests", "cy", 5)
	r.pod("d", "n", "root.open", "di", 1)
	r.start()
	r.pass(100 * time.Second)
	r.end(b, false)
	r.pass(100 * time.Second)
	r.configure(strings.Replace(groups, "gpu: 6", "gpu: 9", 1), "")
	r.pass(time.Millisecond)
	r.pass(100 * time.Second)
	r.mustPost()
	// The guests have what vision leaves of the lab's: two, then four, then all that they want.
	r.expect(map[string]float64{"ada": 100 + 200 + 200, "bob": 300, "cy": 200 + 400 + 500}, ledger.Guaranteed, gpu)
	r.expect(map[string]float64{"ada": 600, "bob": 600, "cy": 1500, "di": 300, "unrequested": 32*300.001 - 3000.008}, ledger.Used, gpu)
}

func TestEveryPartOfANodeIsSomeonesOrUnrequested(t *testing.T) {
	r := newRig(t, groups, "pools: [{name: gpus, nodeSelector: {pool: g}}]")
	r.node("n", 4, map[string]string{"pool": "g", "node.kubernetes.io/instance-type": "big", "nvidia.com/gpu.product": "A100"})
	r.pod("train", "n", "root.open", "ada", 2)
	r.pod("shell", "n", "root.open", "bob", 0)
	r.pod("seat", "n", "root.open", "", 1, func(p *cluster.Pod) { p.Placeholder, p.Buffer = true, "warm" })
	r.pod("agent", "n", "", "", 0, func(p *cluster.Pod) { p.Managed = false })
	r.start()
	r.pass(200 * time.Second)
	r.mustPost()
	// The node weighs 64 for its cores, 16 for its memory and 120 for its GPUs.
	r.expect(map[string]float64{"ada": 61, "bob": 1, "warm": 31, "others": 1, "unrequested": 106}, ledger.NodeTime, "big")
	where, _ := r.sums(ledger.Used, "cpu", func(key ledger.Key) string { return byUser(key) + " " + key.Pool + " " + key.Model })
	assert.Equal(t, map[string]float64{"ada gpus A100": 200, "bob gpus ": 200, "warm gpus A100": 200, "others gpus ": 200, "unrequested gpus A100": 12000}, where)
}

func TestDevicesCountAsTheyAreCharged(t *testing.T) {
	r := newRig(t, groups, "flavors: [{name: t4, resource: nvidia.com/gpu, nodeSelector: {gpu: t4}, charge: 1/4}]")
	r.node("sliced", 8, map[string]string{"gpu": "t4"})
	r.node("driven", 0, nil)
	r.put(state.KindDeviceClass, "gpu.nvidia.com", &cluster.DeviceClass{Name: "gpu.nvidia.com"})
	r.put(state.KindResourceSlice, "s", &cluster.ResourceSlice{Name: "s", Spec: resourcev1.ResourceSliceSpec{
		Driver: "gpu.nvidia.com", NodeName: new("driven"), Pool: resourcev1.ResourcePool{Name: "driven", ResourceSliceCount: 1},
		Devices: []resourcev1.Device{{Name: "a"}, {Name: "b"}, {Name: "c"}},
	}})
	r.pod("slice", "sliced", "root.open", "ada", 1)
	claimed := r.pod("claimed", "driven", "root.open", "bob", 0)
	r.put(state.KindCharge, "claimed", &state.Charge{Amounts: claimed.Requests.Plus(resources.List{resources.Whole(gpu, 1)})})
	r.start()
	r.pass(60 * time.Second)
	r.stop()
	// Only the ledger still knows what the claim came to.
	r.pass(20 * time.Second)
	r.end(claimed, false)
	r.pass(20 * time.Second)
	r.start()
	r.pass(time.Millisecond)
	r.mustPost()
	r.expect(map[string]float64{"ada": 25, "bob": 80, "unrequested": 175 + 220}, ledger.Used, gpu)
	r.expect(map[string]float64{"ada": 25, "unrequested": 175}, ledger.Used, "flavor.tidemark.dev/t4")
}

func TestWaitsPreemptionsAndIdleTimeAreCounted(t *testing.T) {
	r := newRig(t, groups, "")
	r.node("n", 4, nil)
	r.start()
	r.pod("p", "", "root.open", "ada", 2)
	r.pod("gated", "", "root.open", "bob", 2, func(p *cluster.Pod) { p.Withheld = true })
	r.pass(30 * time.Second)
	p := r.pod("p", "n", "root.open", "ada", 2)
	r.pass(40 * time.Second)
	r.put(state.KindServer, "p", &state.Server{Status: state.ServerIdle, IdleSince: r.now.Add(-10 * time.Second)})
	r.pass(60 * time.Second)
	r.end(p, true)
	r.pass(10 * time.Second)
	r.stop()
	r.pass(time.Second)
	r.start()
	r.pass(time.Second)
	r.mustPost()
	r.expect(map[string]float64{"ada": 30.5}, ledger.Waiting, "")
	r.expect(map[string]float64{"ada": 1}, ledger.Starts, "")
	r.expect(map[string]float64{"ada": 1}, ledger.Preemptions, "")
	r.expect(map[string]float64{"ada": 2 * 99.5}, ledger.Lost, gpu)
	r.expect(map[string]float64{"ada": 2 * 60}, ledger.Idle, gpu)
}

func TestNewsThatComesLateIsPutRight(t *testing.T) {
	r := newRig(t, groups, "")
	r.node("n", 4, nil)
	a := r.pod("a", "n", "root.lab.vision", "ada", 1)
	r.pod("b", "", "root.lab.vision", "bob", 1)
	r.start()
	r.pass(30 * time.Second)
	r.mustPost()
	happened := r.now.Add(-10 * time.Second)
	r.put(state.KindEnding, "a", &cluster.Ending{Pod: a, Ended: happened})
	r.pod("b", "n", "root.lab.vision", "bob", 1, func(p *cluster.Pod) { p.Scheduled = happened })
	r.pass(10 * time.Second)
	r.mustPost()
	r.expect(map[string]float64{"ada": 20, "bob": 19.5, "unrequested": 160 - 39.5}, ledger.Used, gpu)
	r.expect(map[string]float64{"ada": 20, "bob": 19.5}, ledger.Guaranteed, gpu)
	r.expect(map[string]float64{"bob": 20.5}, ledger.Waiting, "")
}

func TestLabelsHideNobodysUse(t *testing.T) {
	r := newRig(t, groups, "")
	r.node("n", 2, nil)
	unstamped := func(p *cluster.Pod) { p.ChargedTo = nil }
	r.pod("full", "n", "root.open", "ada", 1, unstamped)
	r.pod("poser", "n", "root.open", "cy", 1, func(p *cluster.Pod) { p.Placeholder = true })
	r.start()
	r.pass(10 * time.Second)
	r.pod("full", "n", "root.open", "bob", 1, unstamped)
	r.pass(10 * time.Second)
	r.mustPost()
	r.expect(map[string]float64{"ada": 20, "cy": 20}, ledger.Used, gpu)
}

func TestWhatTheLastTermCountedTooLongIsPutRight(t *testing.T) {
	r := newRig(t, groups, "")
	r.node("n", 2, nil)
	a, b := r.pod("a", "n", "root.open", "ada", 1), r.pod("b", "n", "root.open", "bob", 1)
	r.start()
	r.pass(30 * time.Second)
	r.stop()
	happened := r.now.Add(-10 * time.Second)
	r.put(state.KindEnding, "a", &cluster.Ending{Pod: a, Ended: happened})
	r.pass(5 * time.Second)
	r.start()
	r.put(state.KindEnding, "b", &cluster.Ending{Pod: b, Ended: happened})
	r.pass(5 * time.Second)
	r.mustPost()
	r.expect(map[string]float64{"ada": 20, "bob": 20, "unrequested": 40}, ledger.Used, gpu)
}

func TestAPodThatIsLostWithItsNodeStopsCounting(t *testing.T) {
	r := newRig(t, groups, "")
	r.node("deleted", 1, nil)
	r.put(state.KindNode, "dead", &cluster.Node{Name: "dead", NotReady: true})
	r.pod("a", "deleted", "root.open", "ada", 1)
	r.pod("b", "dead", "root.open", "bob", 1, func(p *cluster.Pod) { p.Terminating, p.Deadline = true, r.now.Add(30*time.Second) })
	r.start()
	r.pass(16 * time.Second)
	r.put(state.KindNode, "deleted", nil)
	r.pass(100 * time.Second)
	r.mustPost()
	r.expect(map[string]float64{"ada": 20, "bob": 32}, ledger.Used, gpu)
}

func TestAPodIsChargedNoMoreThanItsNodeCanGive(t *testing.T) {
	r := newRig(t, groups, "")
	r.node("n", 4, nil)
	r.node("unplugged", 0, nil)
	r.pod("self-placed", "n", "root.open", "ada", 1_000_000, func(p *cluster.Pod) { p.ChargedTo = nil })
	r.pod("resized", "n", "root.open", "bob", 0, func(p *cluster.Pod) { p.Requests = p.Requests.Times(1_000_000) })
	r.pod("outlives its device plugin", "unplugged", "root.open", "cy", 2)
	r.start()
	r.pass(time.Second)
	r.mustPost()
	byName := func(key ledger.Key) string { return key.User }
	gpus, _ := r.sums(ledger.Used, gpu, byName)
	cores, _ := r.sums(ledger.Used, "cpu", byName)
	assert.Equal(t, []float64{4, 64, 2}, []float64{gpus["ada"] + gpus["nobody"], cores["bob"], gpus["cy"]})
}

func TestGroupsStayWholeAndAreBounded(t *testing.T) {
	r := newRig(t, groups, "")
	r.node("n", 4, nil)
	long := strings.Repeat("g", 250)
	for user, names := range map[string][]string{"ada": {"ou=lab,dc=edu", "admins"}, "bob": {long + "5", long + "4", long + "3", long + "2", long + "1"}} {
		r.pod(user, "n", "root.open", user, 1, func(p *cluster.Pod) { p.ChargedTo.Groups = names })
	}
	r.start()
	r.pass(time.Second)
	r.mustPost()
	sums, _ := r.sums(ledger.Used, gpu, func(key ledger.Key) string { return strings.ReplaceAll(key.Group, long, "g") })
	assert.Equal(t, map[string]float64{"admins,ou=lab,dc=edu": 1, "g1,g2,g3,g4,(too many)": 1, "": 2}, sums)
}
