package warming

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// BenchmarkBuffer times the warmer with its test world: it creates the seats, sees each become
// warm in a step of its own, and deletes them. More than cluster.MaxSeats are split between buffers.
func BenchmarkBuffer(b *testing.B) {
	const seatsPerNode = 30
	for _, seats := range []int{500, 2000, 20000} {
		buffers := (seats + cluster.MaxSeats - 1) / cluster.MaxSeats
		resize := func(w *world, total int) {
			var list []string
			for i := range buffers {
				list = append(list, fmt.Sprintf("{name: b%d, pool: lab, requests: {cpu: 1}, replicas: %d}", i, total/buffers))
			}
			w.configure("buffers: [" + strings.Join(list, ", ") + "]")
			for busy := true; busy; {
				busy = w.step()
			}
			require.Len(w, w.pods, total)
		}
		b.Run(fmt.Sprint("seats=", seats), func(b *testing.B) {
			var filled, warmed, shrunk float64
			timed := func(sum *float64, phase func()) {
				before := b.Elapsed()
				phase()
				*sum += float64((b.Elapsed() - before).Microseconds())
			}
			for b.Loop() {
				w := newWorld(b, "")
				timed(&filled, func() { resize(w, seats) })
				names := w.seats()
				timed(&warmed, func() {
					for i, name := range names {
						node := fmt.Sprint("n", i/seatsPerNode)
						if i%seatsPerNode == 0 {
							w.node(node)
						}
						pod := *w.pods[name]
						pod.Spec.NodeName, pod.Status.Phase = node, corev1.PodRunning
						w.put(&pod)
						w.step()
					}
				})
				require.Equal(b, seats/buffers, w.status("b0").Warm)
				timed(&shrunk, func() { resize(w, buffers) })
			}
			b.ReportMetric(filled/float64(b.N*seats), "fill-µs/seat")
			b.ReportMetric(warmed/float64(b.N*seats), "status-µs/seat")
			b.ReportMetric(shrunk/float64(b.N*seats), "shrink-µs/seat")
		})
	}
}
