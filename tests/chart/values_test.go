package chart

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

func render(t *testing.T, flags ...string) (string, error) {
	text, err := helmCommand(t, os.DevNull, append([]string{"template", "tidemark", chartDir, "--kube-version", "1.34.0"}, flags...)...).CombinedOutput()
	return string(text), err
}

func TestEveryExampleIsValid(t *testing.T) {
	r := newRelease(t)
	admin, err := r.Kubeconfig(lab.Admin)
	require.NoError(t, err)
	kubectl, err := lab.Program(t.Context(), "kubectl")
	labtest.Need(t, err)
	tidemark, err := lab.Binary(t.Context(), "tidemark")
	require.NoError(t, err)
	examples, err := filepath.Glob(chartDir + "/examples/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, examples)
	for _, example := range examples {
		text, err := render(t, "--values", example, "--set", "jaeger.enabled=true")
		require.NoError(t, err, text)
		assert.Equal(t, filepath.Base(example) != "openshift.yaml", strings.Contains(text, "runAsUser:"), example)
		said, err := exec.CommandContext(t.Context(), kubectl, "create", "--kubeconfig", admin, "--cache-dir", r.dir,
			"--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename", r.write("all.yaml", []byte(text))).CombinedOutput()
		assert.NoError(t, err, "%s: %s", example, said)

		configMap, err := render(t, "--values", example, "--show-only", "templates/config.yaml")
		require.NoError(t, err, configMap)
		said, err = exec.CommandContext(t.Context(), tidemark, "validate", r.write("config.yaml", []byte(configMap))).CombinedOutput()
		assert.NoError(t, err, "%s: %s", example, said)
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	for setting, want := range map[string]string{
		"replicas=2":                          "replicas",
		"nats.replicaCount=2":                 "replicaCount",
		"nats.enabled=false":                  "externalNats.url",
		"redis.enabled=false":                 "externalRedis.url",
		"externalRedis.url=redis://:secret@r": "url",
		"forwarders[0].name=a":                "exactly one of url and urlFrom",
		"forwarders[0].name=a,forwarders[0].url=https://me:secret@a":                                   "url",
		"forwarders[0].name=a,forwarders[1].name=a":                                                    "twice",
		"forwarders[0].name=a,forwarders[0].url=http://a,nats.enabled=false,externalNats.url=nats://n": "externalNats.consumer.url",
		"admissionPolicy.stampCreator=true,admissionPolicy.enabled=false":                              "needs admissionPolicy.enabled",
		"routing.namespaces={kube-system}":                                                             "routing.namespaces",
	} {
		text, err := render(t, "--set", setting)
		assert.Error(t, err, setting)
		assert.Contains(t, text, want)
	}
}

func TestRoutingUsesTheVersionThatIsServed(t *testing.T) {
	const group, kinds = "admissionregistration.k8s.io/", " --api-versions apps/v1/Deployment"
	for cluster, want := range map[string]string{
		"1.35.0":         "apiVersion: " + group + "v1beta1\n",
		"1.36.0-eks-1":   "apiVersion: " + group + "v1\n",
		"1.35.0" + kinds: "--feature-gates=MutatingAdmissionPolicy=true",
	} {
		text, _ := render(t, strings.Fields("--set routing.namespaces={a} --show-only templates/routing.yaml --kube-version "+cluster)...)
		assert.Contains(t, text, want, cluster)
	}
}

func TestJaegerGetsTheArgumentsOfItsVersion(t *testing.T) {
	for values, want := range map[string]string{"": "--config=/etc/jaeger/config.yaml", ",jaeger.image.tag=1.75.0": "--memory.max-traces"} {
		text, err := render(t, "--set", "jaeger.enabled=true"+values, "--show-only", "templates/jaeger.yaml")
		require.NoError(t, err, text)
		assert.Contains(t, text, want)
	}
}

func TestGoIsToldOfFourFifthsOfTheMemoryLimit(t *testing.T) {
	for setting, want := range map[string][]string{
		"watcher.resources.limits.memory=640Mi":                              {"536870912"},
		"watcher.resources.limits.memory=2.5Gi":                              {"2147483648"},
		"watcher.resources.limits.memory=1G":                                 {"800000000"},
		"watcher.resources.limits.memory=1000000000":                         {"800000000"},
		"watcher.resources.limits.memory=1e9":                                {"800000000"},
		"watcher.resources.limits=null":                                      nil,
		"watcher.resources=null":                                             nil,
		"watcher.extraEnv[0].name=GOMEMLIMIT,watcher.extraEnv[0].value=1GiB": {"1GiB"},
	} {
		text, err := render(t, "--set", setting, "--show-only", "templates/deployments.yaml")
		require.NoError(t, err, text)
		deployments := map[string]appsv1.Deployment{}
		for document := range strings.SplitSeq(text, "\n---\n") {
			var deployment appsv1.Deployment
			if strings.Contains(document, "\nkind: Deployment\n") {
				require.NoError(t, yaml.Unmarshal([]byte(document), &deployment))
				deployments[deployment.Name] = deployment
			}
		}
		require.Contains(t, deployments, "tidemark-watcher")
		var got []string
		for _, variable := range deployments["tidemark-watcher"].Spec.Template.Spec.Containers[0].Env {
			if variable.Name == "GOMEMLIMIT" {
				got = append(got, variable.Value)
			}
		}
		assert.Equal(t, want, got, setting)
	}
}

func TestTheAlertRulesAreTheProjectsOwn(t *testing.T) {
	text, err := render(t, "--set", "prometheusRule.enabled=true,serviceMonitor.enabled=true", "--show-only", "templates/monitoring.yaml")
	require.NoError(t, err, text)
	_, rest, _ := strings.Cut(text, "kind: PrometheusRule\n")
	var rule struct{ Spec any }
	require.NoError(t, yaml.Unmarshal([]byte(rest), &rule))
	original, err := os.ReadFile("../../deploy/alerts/tidemark.yaml")
	require.NoError(t, err)
	var want any
	require.NoError(t, yaml.Unmarshal(original, &want))
	assert.Equal(t, want, rule.Spec, "copy deploy/alerts/tidemark.yaml to the chart's files/alerts.yaml")
}
