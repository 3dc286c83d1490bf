package warm

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
)

func TestSeatsClaimWhatTheWorkloadDoesOrAreRefused(t *testing.T) {
	template := func(namespace, name string, count int64) *resourcev1.ResourceClaimTemplate {
		object := &resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
		object.Spec.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "gpu", Count: count}}}
		return object
	}
	templatesFor := func(claim corev1.PodResourceClaim) ([]string, error) {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "p"}, Spec: corev1.PodSpec{ResourceClaims: []corev1.PodResourceClaim{claim}}}
		client := fake.NewClientset(pod, template("ns", "same", 1), template(home, "same", 1), template("ns", "other", 1), template(home, "other", 2), template("ns", "own", 1))
		return workloadRef{"pod", "ns", "p"}.claimTemplates(t.Context(), client, home)
	}
	names, err := templatesFor(corev1.PodResourceClaim{ResourceClaimTemplateName: new("same")})
	require.NoError(t, err)
	assert.Equal(t, []string{"same"}, names)
	for want, claim := range map[string]corev1.PodResourceClaim{
		"asks for other devices":                      {ResourceClaimTemplateName: new("other")},
		"own in namespace tidemark-system: copy it":   {ResourceClaimTemplateName: new("own")},
		"ResourceClaimTemplate absent cannot be read": {ResourceClaimTemplateName: new("absent")},
		"that its pods share":                         {ResourceClaimName: new("shared")},
	} {
		_, err := templatesFor(claim)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "--claim-template")
	}
}
