package chart

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

const noStorageNote = "no default StorageClass"

// releasedChart unpacks the chart as the last release had it.
func (r *release) releasedChart() string {
	archive := filepath.Join(r.dir, "released.tar")
	said, err := exec.CommandContext(r.t.Context(), "git", "-C", "../..", "archive", "--output", archive, lab.LastRelease, "deploy/helm").CombinedOutput()
	if err != nil {
		r.t.Skipf("this needs a clone with commit %s: %s", lab.LastRelease, said)
	}
	require.NoError(r.t, exec.CommandContext(r.t.Context(), "tar", "-xf", archive, "-C", r.dir).Run())
	return filepath.Join(r.dir, "deploy/helm/tidemark")
}

func (r *release) claim() *corev1.PersistentVolumeClaim {
	claim, err := r.Client.CoreV1().PersistentVolumeClaims(lab.Namespace).Get(r.t.Context(), "tidemark-redis", metav1.GetOptions{})
	require.NoError(r.t, err)
	require.Nil(r.t, claim.DeletionTimestamp)
	return claim
}

// openLedger waits until Redis has loaded what it stored.
func (r *release) openLedger() (store *ledger.Store, head ledger.Head) {
	store, err := ledger.OpenRedis(fmt.Sprintf("redis://:%s@%s", r.secret("tidemark-credentials")["redis"], r.address("redis-0", 6379)))
	require.NoError(r.t, err)
	r.t.Cleanup(store.Close)
	require.NoError(r.t, lab.Until(r.t.Context(), func() error {
		head, err = store.Head(r.t.Context())
		return err
	}))
	return store, head
}

func TestAnUpgradeFromTheLastReleaseGivesTheLedgerAVolumeThatStays(t *testing.T) {
	r := newRelease(t)
	r.helm("install", "tidemark", r.releasedChart())
	passwords := r.secret("tidemark-credentials")
	r.Create(lab.Raw(&storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: "standard", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}}, Provisioner: "example.com/disks",
	}))
	// That flag hides the new values from the templates.
	assert.NotContains(t, r.helm("upgrade", "tidemark", chartDir, "--reuse-values"), noStorageNote)
	assert.Equal(t, passwords, r.secret("tidemark-credentials"))
	claim := r.claim()
	assert.Equal(t, new("standard"), claim.Spec.StorageClassName)

	server := r.start("redis", 0)
	store, head := r.openLedger()
	now := time.Now()
	written, err := store.Append(t.Context(), head, ledger.Batch{Zone: time.UTC, Entries: []ledger.Entry{
		{Period: ledger.Period{Start: now.Add(-time.Minute), End: now}, Packed: new(ledger.Table).Pack()},
	}})
	require.NoError(t, err)
	r.checkAFullRedis()
	server.Kill()

	r.helm("rollback", "tidemark", "1")
	r.helm("upgrade", "tidemark", chartDir)
	r.helm("uninstall", "tidemark")
	r.helm("install", "tidemark", chartDir)
	assert.Equal(t, claim.UID, r.claim().UID)
	assert.Contains(t, r.templates()["redis"].Spec.Volumes, corev1.Volume{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
	}})
	r.start("redis", 0)
	_, head = r.openLedger()
	assert.True(t, head.Begun())
	assert.Equal(t, written.Seal, head.Seal)
}

// checkAFullRedis shrinks the room, and fills it first with keys that expire and then with keys that do not.
func (r *release) checkAFullRedis() {
	ctx, store := r.t.Context(), r.redis(string(r.secret("tidemark-credentials")["redis"]))
	limit := r.templates()["redis"].Spec.Containers[0].Resources.Limits.Memory().Value()
	assert.Equal(r.t, fmt.Sprint(limit/2), store.ConfigGet(ctx, "maxmemory").Val()["maxmemory"])
	kept, value := store.Keys(ctx, "*").Val(), strings.Repeat("x", 50<<10)
	require.NoError(r.t, store.ConfigSet(ctx, "maxmemory", "5mb").Err())
	for i := range 200 {
		require.NoError(r.t, store.Set(ctx, fmt.Sprint("story", i), value, time.Hour).Err())
	}
	var err error
	for i := 0; i < 200 && err == nil; i++ {
		err = store.Set(ctx, fmt.Sprint("lasting", i), value, 0).Err()
	}
	assert.ErrorContains(r.t, err, "OOM")
	assert.EqualValues(r.t, len(kept), store.Exists(ctx, kept...).Val())
}

func TestRedisStoresWhereTheValuesSay(t *testing.T) {
	for setting, c := range map[string]struct{ has, lacks string }{
		"enabled=false":      {"volatile-ttl", "(?i)claim|appendonly"},
		"existingClaim=mine": {`claimName: "mine"`, "kind: PersistentVolumeClaim"},
		"storageClass=fast":  {`storageClassName: "fast"`, "^$"},
		"storageClass=-":     {`storageClassName: ""`, "^$"},
		"size=20Gi":          {`storage: "20Gi"`, "storageClassName"},
	} {
		text, err := render(t, "--set", "redis.persistence."+setting, "--show-only", "templates/redis.yaml")
		require.NoError(t, err, text)
		assert.Contains(t, text, c.has, setting)
		assert.NotRegexp(t, c.lacks, text, setting)
	}
}
