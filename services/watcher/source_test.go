package watcher

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func TestPagesGrowAsFarAsTheirObjectsAllow(t *testing.T) {
	const total = 12_000
	for bytes, wantPages := range map[int]int{0: 4, 4 << 10: 5, 64 << 10: total / pageSize} {
		padding, pages := map[string]string{"padding": strings.Repeat("x", bytes)}, 0
		from := source{page: func(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
			at, _ := strconv.Atoi(options.Continue)
			end, list := min(total, at+int(options.Limit)), &corev1.ConfigMapList{}
			for ; at < end; at++ {
				list.Items = append(list.Items, corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(at)}, Data: padding})
			}
			pages++
			if end < total {
				list.Continue = strconv.Itoa(end)
			}
			return list, nil
		}}
		taken := 0
		_, err := from.list(t.Context(), func(objects []object) error {
			assert.Equal(t, strconv.Itoa(taken), objects[0].GetName())
			taken += len(objects)
			return nil
		})
		require.NoError(t, err)
		assert.Equal(t, total, taken)
		assert.Equal(t, wantPages, pages, "objects of %d bytes", bytes)
	}
}
