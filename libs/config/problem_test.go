package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// here marks in a test's file where its one problem must be reported.
const here = "‸"

func expectOne(t *testing.T, file, marked string, severity yamlfile.Severity, text string) {
	t.Helper()
	before, after, found := strings.Cut(marked, here)
	require.True(t, found, marked)
	files := map[string][]byte{file: []byte(before + after)}
	config, problems := ParseEdit(files[QueuesFile], files[SettingsFile])
	if assert.Len(t, problems, 1, "%s\n%s", marked, problems) {
		problem := problems[0]
		want := yamlfile.Problem{
			File: file, Line: 1 + strings.Count(before, "\n"), Column: len(before) - strings.LastIndex(before, "\n"),
			Severity: severity, Message: problem.Message, Fix: problem.Fix,
		}
		assert.Equal(t, want, problem, marked)
		assert.Contains(t, problem.String(), text)
		assert.NotEmpty(t, problem.Fix, marked)
		assert.Equal(t, severity == yamlfile.Error, config == nil, marked)
	}
}

func withPartition(keys string) string {
	return under("[{name: leaf}, {name: parent, parent: true}]") + "\n  " + keys
}

func withRule(rule string) string { return withPartition("placementrules: [" + rule + "]") }

func withLimits(limits string) string { return under("[{name: a, limits: [" + limits + "]}]") }

func TestErrorsInQueues(t *testing.T) {
	for marked, text := range map[string]string{
		under(`[{name: a, ‸maxApplications: 1}]`):                        `unknown key "maxApplications"; did you mean "maxapplications"?`,
		under(`[{‸naem: a}]`):                                            `did you mean "name"?`,
		under(`[{name: a, ‸colour: red}]`):                               `use one of: name, parent, resources`,
		under(`[‸{parent: true}]`):                                       `lacks the key "name"`,
		under(`[‸a]`):                                                    `an entry of queues cannot be a single value`,
		under(`[{name: ‸a.b}]`):                                          `cannot be named "a.b"`,
		under(`[{name: ‸` + strings.Repeat("a", 65) + `}]`):              `cannot be named`,
		under(`[{name: a}, {name: ‸A}]`):                                 `defined twice`,
		under(`[{name: a, maxapplications: ‸-1}]`):                       `from 0`,
		under(`[{name: a, maxapplications: ‸010}]`):                      `leading zeros`,
		under(`[{name: a, submitacl: ‸"a b c"}]`):                        `more than one space`,
		under(`[{name: a, resources: {max: {memory: ‸1.5Gi}}}]`):         `whole number`,
		under(`[{name: a, resources: {max: {memory: ‸1K}}}]`):            `"1K"`,
		under(`[{name: a, resources: {max: {memory: ‸500m}}}]`):          `"500m"`,
		under(`[{name: a, resources: {max: {cpu: ‸1.5}}}]`):              `"cpu" cannot be`,
		under(`[{name: a, resources: {max: {vcore: ‸0.5}}}]`):            `1500m`,
		under(`[‸{name: a}]`) + "\n    maxapplications: 5":               `from 1 to 5`,
		under(`[]`) + "\n    resources: {max: ‸{vcore: 1}}":              `takes no resources`,
		`partitions: ‸[{name: gpu, queues: [{name: a}]}]` + "\n":         `no partition is named default`,
		`partitions: [‸{name: default}]`:                                 `lacks the key "queues"`,
		under(`[]`) + "\n- {name: ‸Default, queues: []}":                 `defined twice`,
		withPartition(`nodesortpolicy: {type: ‸spread}`):                 `binpacking, fair`,
		withPartition(`nodesortpolicy: {resourceweights: {vcore: ‸-1}}`): `from 0`,

		under(`[{name: a, resources: {guaranteed: {‸vcore: 3}, max: {vcore: 2}}}]`):                                                                                                `guaranteed 3 vcore, above its max of 2 vcore`,
		under(`[{name: a, resources: {max: {vcore: 2}}, queues: [{name: b, queues: [{name: c, resources: {max: {‸vcore: 3}}}]}]}]`):                                                `above the 2 vcore of root.a`,
		under(`[{name: a, resources: {guaranteed: {‸vcore: 3}}, queues: [{name: b, resources: &two {guaranteed: {vcore: 2}}}, {name: c, queues: [{name: d, resources: *two}]}]}]`): `4 vcore in all`,
		under(`[{name: a, resources: {max: {‸vcore: 3}}, queues: [{name: b, resources: &two {guaranteed: {vcore: 2}}}, {name: c, resources: *two}]}]`):                             `above the max of 3 vcore`,

		withLimits(`‸{maxapplications: 1}`):                                                                              `applies to nobody`,
		withLimits(`‸{users: [a], maxresources: {}}`):                                                                    `limits nothing`,
		withLimits(`{users: [‸1a], maxapplications: 1}`):                                                                 `cannot name user "1a"`,
		withLimits(`{groups: [‸a@b], maxapplications: 1}`):                                                               `cannot name group`,
		withLimits(`{users: [a], maxapplications: 1}, {users: [‸a], maxapplications: 2}`):                                `two limits`,
		withLimits(`{users: ["*", ‸a], maxapplications: 1}`):                                                             `put "*" last`,
		withLimits(`{groups: [‸"*"], maxapplications: 1}`):                                                               `named group before it`,
		under(`[{name: a, maxapplications: 1, limits: [{users: [a], maxapplications: ‸2}]}]`):                            `above the 1 of queue root.a`,
		withLimits(`{users: [a], maxresources: {‸vcore: 2}}`) + "\n  limits: [{users: ['*'], maxresources: {vcore: 1}}]": `of user "*" in queue root`,
		withLimits(`{groups: [g], maxapplications: ‸9}`) + "\n  limits: [{groups: [g], maxapplications: 8}]":             `of group "g" in queue root`,
		under(`[]`) + "\n    limits: [{users: [a], maxapplications: 1}]\n  limits: ‸[{users: [b], maxapplications: 1}]":  `differ`,

		withRule(`{name: ‸provide}`):                                       `did you mean "provided"?`,
		withRule(`‸{name: tag}`):                                           `needs a value`,
		withRule(`{name: fixed, value: ‸"a b"}`):                           `cannot name the queue`,
		withRule(`{name: fixed, value: ‸root.absent}`):                     `does not exist`,
		withRule(`{name: fixed, value: ‸parent}`):                          `is a parent`,
		withRule(`{name: fixed, value: ‸root.leaf.a, create: true}`):       `which is a leaf`,
		withRule(`{name: user, parent: {name: fixed, value: ‸root.leaf}}`): `which is a leaf`,
		withRule(`{name: user, filter: {type: ‸block}}`):                   `allow or deny`,
		withRule(`{name: user, filter: {users: [‸"a("]}}`):                 `regular expression`,
		withRule(`{name: user, filter: {users: [‸"a b"]}}`):                `cannot name user`,
	} {
		expectOne(t, QueuesFile, marked, yamlfile.Error, text)
	}
}

func TestWarningsInQueues(t *testing.T) {
	withProperties := func(properties string) string { return under("[{name: a, properties: {" + properties + "}}]") }
	for marked, text := range map[string]string{
		under(`[]`) + "\n- {name: ‸gpu, queues: []}":                       `"gpu" is not used`,
		withPartition(`usergroupresolver: {type: ‸ldap}`):                  `not honoured`,
		withPartition(`preemption: {quotapreemptionenabled: ‸true}`):       `not honoured`,
		under(`[{name: a, ‸resources: }]`):                                 `resources has no value`,
		withProperties(`‸team: vision`):                                    `has no effect`,
		withProperties(`‸quota.preemption.delay: 1m`):                      `not honoured`,
		withProperties(`‸application.unschedasks.backoff: 5`):              `not honoured`,
		withProperties(`‸application.unschedasks.backoff.delay: 5s`):       `not honoured`,
		under(`[{name: a, resources: {max: {‸memory: 4096}}}]`):            `as in 4096M`,
		under(`[{name: a, resources: {max: {‸vcore: 16000}}}]`):            `write 16000m`,
		withRule(`{name: user, value: ‸a}`):                                `no effect`,
		withRule(`{name: fixed, value: root.leaf, parent: ‸{name: user}}`): `full path`,
		`partitions: [{queues: ‸[{name: a}]}]`:                             `every pod is refused`,
		`‸partitions: []`:                                                  `counts as empty`,
		`‸partitions:`:                                                     `counts as empty`,
	} {
		expectOne(t, QueuesFile, marked, yamlfile.Warning, text)
	}
}

func TestMistakesRefuseAnEditAndLeaveAStoredConfigurationOpen(t *testing.T) {
	queue := func(keys string) string { return under("[{name: a, " + keys + "}]") }
	for marked, text := range map[string]string{
		queue(`properties: {‸priority.ofset: 1}`):                                                       `did you mean "priority.offset"?`,
		queue(`properties: {‸preemption.enabled: false}`):                                               `no property`,
		queue(`properties: {‸preemption.policy: disable}`):                                              `default, fence or disabled`,
		queue(`properties: {‸priority.offset: 3000000000}`):                                             `32 bits`,
		queue(`properties: {‸preemption.delay: 0s}`):                                                    `above zero`,
		queue(`resources: {max: {‸gpu: 4}}`):                                                            `such as nvidia.com/gpu`,
		queue(`resources: {max: {‸vcores: 4}}`):                                                         `did you mean "vcore"?`,
		queue(`resources: {max: {‸Memory: 4Gi}}`):                                                       `did you mean "memory"?`,
		queue(`resources: {max: {cpu: 4, ‸vcore: 2}}`):                                                  `one resource`,
		queue(`resources: {‸max: }`):                                                                    `max has no value`,
		queue(`parent: true, childtemplate: {resources: {‸max: null}}`):                                 `max has no value`,
		queue(`limits: [{users: [ada], maxapplications: 1, ‸maxresources: }]`):                          `maxresources has no value`,
		queue(`maxapplications: ‸0`):                                                                    `none or no limit`,
		queue(`childtemplate: ‸{maxapplications: 1}`):                                                   `is a leaf`,
		queue(`submitacl: ‸"ada, bob"`):                                                                 `read as groups`,
		queue(`submitacl: ‸"ada,9lives"`):                                                               `cannot name user "9lives"`,
		queue(`resources: {guaranteed: {‸vcore: 3}, max: {cpu: 2}}`):                                    `above its max of 2`,
		queue(`resources: {guaranteed: {‸vcore: 3}, max: {vcore: 0}}`):                                  `above its max of 0`,
		queue(`resources: {max: {a.io/gpu: 0}}, queues: [{name: b, resources: {max: {‸a.io/gpu: 1}}}]`): `above the 0`,
		queue(`resources: {max: {cpu: 1}}, limits: [{users: [ada], maxresources: {‸vcore: 2}}]`):        `above the 1`,
		withPartition(`nodesortpolicy: {resourceweights: {‸cpu: 1, vcore: 2}}`):                         `one resource`,
		withRule(`{name: tag, value: ‸namspace}`):                                                       `did you mean "namespace"?`,
		withRule(`{name: user, filter: {type: ‸Deny}}`):                                                 `lower case`,
		withRule(`{name: user, filter: {type: deny, users: [ada, ‸"^guest"]}}`):                         `cannot name user`,
	} {
		expectOne(t, QueuesFile, marked, yamlfile.Error, text)
		written := strings.Replace(marked, here, "", 1)
		stored, problems := Parse([]byte(written), nil)
		assert.NotNil(t, stored, marked)
		assert.Len(t, problems.Warnings(), 1, marked)

		unused := strings.Replace(written, "- queues:", "- {name: default, queues: []}\n- name: other\n  queues:", 1)
		_, problems = ParseEdit([]byte(unused), nil)
		assert.Empty(t, problems.Errors(), unused)
	}
}

func TestAStoredFilterThatSaysDenyDenies(t *testing.T) {
	stored, _ := Parse([]byte(withRule(`{name: user, filter: {type: Deny, users: [guest]}}`)), nil)
	assert.False(t, stored.Partition.Rules[0].Filter.Passes("guest", nil))
}

func TestQueuesThatOnlyLookWrong(t *testing.T) {
	for _, queues := range []string{
		under(`[{name: a, resources: {max: {vcore: 2}}, queues: [{name: b, resources: &all {max: {vcore: 2, pods: 9}}}, {name: c, resources: *all}]}]`),
		under(`[{name: a, resources: {max: {vcore: 400000, memory: 4000000G}}}]`),
		under(`[{name: "a:#/@-_1", submitacl: " staff", adminacl: "host$ "}]`),
		withLimits(`{users: [a], maxapplications: 9}`) + "\n  limits: [{users: [a], maxapplications: 9}, {users: ['*'], maxapplications: 1}]",
		under(`[]`) + "\n    limits: &same [{groups: [g, '*'], maxapplications: 1}]\n  limits: *same",
		withRule(`{name: fixed, value: absent, parent: {name: user}}, {name: TAG, value: Namespace, parent: {name: fixed, value: root}}`),
		withPartition(`usergroupresolver: {type: ""}`) + "\nchecksum: ABC",
	} {
		parseClean(t, queues, "")
	}
}

func TestErrorsInSettings(t *testing.T) {
	buffer := func(keys string) string { return "buffers: [{name: b, requests: {cpu: 1}, " + keys + "}]" }
	window := func(keys string) string { return buffer("schedule: [{for: 1h, seats: 1, " + keys + "}]") }
	for marked, text := range map[string]string{
		`‸[a]`:                                                              `the file cannot be a list`,
		`formatVersion: ‸2`:                                                 `newer`,
		`‸singal: {}`:                                                       `did you mean "signal"?`,
		`signal: {enabled: ‸maybe}`:                                         `true or false`,
		`signal: {holdHeadroom: ‸600}`:                                      `such as 90s`,
		`signal: {holdHeadroom: ‸-1s}`:                                      `at least 0s`,
		`signal: {grantTimeout: ‸0s}`:                                       `at least`,
		`signal: {disabledQueues: ‸root.a}`:                                 `write a list`,
		`signal: {disabledQueues: [‸batch]}`:                                `full path`,
		`signal: {disabledQueues: [‸""]}`:                                   `full path`,
		`pools: [{name: ‸""}]`:                                              `cannot be empty`,
		`pools: [{name: p, min: ‸3, max: 2}]`:                               `above max`,
		`pools: [{name: p, min: 3, max: ‸1.5}]`:                             `whole number`,
		`pools: [{name: p, labels: {‸a b: c}}]`:                             `label key`,
		`pools: [{name: p, labels: {a: ‸b c}}]`:                             `63 letters`,
		`pools: [{name: p, taints: [‸{key: a}]}]`:                           `lacks the key "effect"`,
		`pools: [{name: p, allocatable: {‸cores: 1}}]`:                      `name cpu`,
		`pools: [{name: p, allocatable: {‸memory: 512m}}]`:                  `less than 1Mi`,
		`pools: [{name: p, allocatable: {‸memory: 4GB}}]`:                   `such as 2, 500m or 4Gi`,
		`pools: [{name: p, allocatable: {‸cpu: 1e-999999999}}]`:             `such as 2, 500m or 4Gi`,
		`pools: [{name: p, allocatable: {‸a.com/gpu: 0.5}}]`:                `whole number`,
		`pools: [{name: p, nodeSelector: {a: b}, labels: {‸a: c}}]`:         `another value`,
		`pools: [&p {name: ‸p, nodeSelector: {a: b}}, *p]`:                  `defined twice`,
		`buffers: [{name: ‸Big_One, requests: {cpu: 1}}]`:                   `lowercase`,
		`buffers: [{name: b, requests: ‸{cpu: 0}}]`:                         `keeps nothing warm`,
		buffer(`forecast: ‸{}`):                                             `lacks the key "max"`,
		buffer(`tolerations: [‸{value: a}]`):                                `needs operator Exists`,
		buffer(`tolerations: [{key: a, operator: Exists, value: ‸b}]`):      `takes no value`,
		buffer(`schedule: [‸{cron: "@daily", for: 1h}]`):                    `exactly one of`,
		window(`cron: ‸"0 9 * *"`):                                          `day of week`,
		window(`cron: ‸"@every 1h"`):                                        `day of week`,
		window(`cron: ‸"TZ=UTC"`):                                           `use the key timezone`,
		window(`cron: ‸"0 9 30 2 *"`):                                       `never comes`,
		window(`cron: "@daily", timezone: ‸Berlin`):                         `IANA`,
		window(`cron: "@daily", timezone: ‸Local`):                          `IANA`,
		`culling: {hubs: [{url: ‸"hub:8081"}]}`:                             `http://`,
		`culling: {hubs: [{url: "http://h", tokenEnv: A, tokenFile: ‸/b}]}`: `both set`,
		`culling: {hubs: [{url: ‸"http://h", busyCpu: 0.5}]}`:               `namespace`,
		`culling: {hubs: [{url: ‸"http://h", certFile: /a}]}`:               `go together`,
		`culling: {notebooks: {exempt: ‸{users: [ada]}}}`:                   `exempt.notebooks`,
		`culling: {notebooks: {exempt: {notebooks: [‸churn]}}}`:             `NAMESPACE/NAME`,
		`culling: {notebooks: {overrides: [‸{timeout: 2h}]}}`:               `needs a condition`,
		`culling: {notebooks: {activity: ‸kernel}}`:                         `did you mean "kernels"?`,

		"signal:\n  enabled: true\n  ‸enabled: false":                       `given twice`,
		"signal: {}\n---\n‸pools: []":                                       `second YAML document`,
		"signal: {<<: ‸a}":                                                  `merges mappings`,
		"# one\npools:\n  - name: a\n    min: 1\n   ‸max: 2\nbuffers: []\n": `invalid YAML`,
		"signal:\n  enabled: true\n\t‸holdHeadroom: 1s\npools: []\n":        `spaces only`,
		"pools: []\nsignal:\n  ‸disabledQueues: *absent\nbuffers: []\n":     `unknown anchor`,
		"pools: []\n‸signal: {enabled: true\nbuffers: []\n":                 `invalid YAML`,
		"signal:\u00a0\n  ‸enabled: true\n":                                 `no-break spaces`,
		"‸```yaml\npools: []\n```\n":                                        `Markdown fence`,
		"pools: []\n# caf‸\xe9\n":                                           `not UTF-8`,
		"pools: []\n# ‸\x1b\n":                                              `U+001B`,
	} {
		expectOne(t, SettingsFile, marked, yamlfile.Error, text)
	}
}

func TestWarningsInSettings(t *testing.T) {
	for marked, text := range map[string]string{
		`pools: [‸{name: a}, {name: b, nodeSelector: {a: b}}]`:                        `no nodeSelector`,
		"pools: [{name: gpu}]\nbuffers: [{name: b, requests: {cpu: 1}, pool: ‸gpus}]": `not declared`,
		`culling: {notebooks: {pressureTimeout: ‸2h}}`:                                `shorter than timeout`,
	} {
		expectOne(t, SettingsFile, marked, yamlfile.Warning, text)
	}
	_, problems := Parse([]byte(under("[{name: a}]")), []byte("signal: {disabledQueues: [root.A, root.b]}"))
	assert.Equal(t, `tidemark.yaml:1:35: warning: queue "root.b" is not in queues.yaml, and no placement rule creates it; check its path, unless a Queue object declares it`, problems.String())
}

func TestEveryErrorIsReportedInOrder(t *testing.T) {
	_, problems := ParseEdit([]byte(under("- {name: a, resources: {guaranteed: {vcore: 2}, max: {vcore: 1}}}\n- {name: b, parent: 7}")), []byte("pool: []\nsignal: 1"))
	var places []string
	for _, problem := range problems.Errors() {
		place, _, _ := strings.Cut(problem.String(), ": ")
		places = append(places, place)
	}
	assert.Equal(t, []string{"queues.yaml:6:44", "queues.yaml:7:27", "tidemark.yaml:1:1", "tidemark.yaml:2:9"}, places)
}

func TestAnErrorAfterAFloodOfWarningsStillCounts(t *testing.T) {
	config, problems := Parse([]byte(withRule(strings.Repeat("{name: user, value: a}, ", 2*yamlfile.MaxProblems)+"{name: nobody}")), nil)
	assert.Nil(t, config)
	assert.Len(t, problems.Errors(), 1)
	assert.Len(t, problems.Warnings(), yamlfile.MaxProblems+1)
}

func TestMisplacedSecretsAreNotRepeated(t *testing.T) {
	_, problems := Parse(nil, []byte(`culling: {hubs: [{url: "http://a:s3cret@h", proxyUrl: "http://h?token=s3cret", tokenEnv: 0s3cret, token: s3cret}, s3cret]}`))
	assert.Len(t, problems.Errors(), 5)
	assert.NotContains(t, problems.String(), "s3cret")
}
