package trim

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

const (
	yuniKornQueue       = yuniKornPrefix + "queue"
	yuniKornApplication = yuniKornPrefix + "app-id"
	yuniKornUserInfo    = yuniKornPrefix + "user.info"
	jupyterHubUser      = "hub.jupyter.org/username"
)

// Annotations are free text from any user, so what is taken from them is bounded.
const (
	maxNameLength  = 256
	maxQueueLength = 1024
	maxGroups      = 256
)

func wantedAccount(pod *corev1.Pod) cluster.Account {
	label := func(key string) string { return pod.Labels[key] }
	annotation := func(key string) string { return strings.TrimSpace(pod.Annotations[key]) }

	var info struct {
		User   string   `json:"user"`
		Groups []string `json:"groups"`
	}
	if text := annotation(yuniKornUserInfo); text != "" && json.Unmarshal([]byte(text), &info) != nil {
		info.User, info.Groups = "", nil
	}
	queue := cmp.Or(label(cluster.QueueKey), annotation(cluster.QueueKey), label(yuniKornQueue), annotation(yuniKornQueue), label("queue"))
	// JupyterHub's annotation is the user's name; its label is only a slug of it.
	user := cmp.Or(label(cluster.UserKey), annotation(cluster.UserKey), strings.TrimSpace(info.User), annotation(jupyterHubUser), label(jupyterHubUser),
		annotation(cluster.CreatorAnnotation))
	account := cluster.Account{
		Queue:  shorten(queue, maxQueueLength),
		User:   shorten(user, maxNameLength),
		Groups: groupNames(strings.Split(annotation(cluster.GroupsAnnotation), ",")),
	}
	if account.Groups == nil {
		account.Groups = groupNames(info.Groups)
	}
	if id := applicationID(pod); id != "" {
		account.Application = pod.Namespace + "/" + shorten(id, maxNameLength)
	}
	return account
}

func applicationID(pod *corev1.Pod) string {
	return cmp.Or(pod.Labels[yuniKornApplication], strings.TrimSpace(pod.Annotations[yuniKornApplication]), pod.Labels["applicationId"], pod.Labels["spark-app-selector"])
}

func chargedAccount(annotations map[string]string) *cluster.Account {
	if annotations[cluster.ChargedQueueAnnotation] == "" {
		return nil
	}
	groups := strings.Split(annotations[cluster.ChargedGroupsAnnotation], ",")
	for i, group := range groups {
		groups[i] = groupUnescaper.Replace(group)
	}
	return &cluster.Account{
		Queue:       shorten(annotations[cluster.ChargedQueueAnnotation], maxQueueLength),
		User:        shorten(annotations[cluster.ChargedUserAnnotation], maxNameLength),
		Groups:      groupNames(groups),
		Application: shorten(annotations[cluster.ChargedApplicationAnnotation], 2*maxNameLength),
	}
}

// A group from YuniKorn's user info may hold commas, as an LDAP name does.
var (
	groupEscaper   = strings.NewReplacer("%", "%25", ",", "%2C")
	groupUnescaper = strings.NewReplacer("%25", "%", "%2C", ",")
)

// ChargedAnnotations returns what a bind writes so that Pod reads this account back as Pod.ChargedTo.
// Empty values are included, to overwrite any that the pod came with.
func ChargedAnnotations(a cluster.Account) map[string]string {
	groups := make([]string, len(a.Groups))
	for i, group := range a.Groups {
		groups[i] = groupEscaper.Replace(group)
	}
	return map[string]string{
		cluster.ChargedQueueAnnotation:       a.Queue,
		cluster.ChargedUserAnnotation:        a.User,
		cluster.ChargedGroupsAnnotation:      strings.Join(groups, ","),
		cluster.ChargedApplicationAnnotation: a.Application,
	}
}

// groupNames drops blanks and repeats. It keeps the order, which placement rules and limits read.
func groupNames(candidates []string) []string {
	var names []string
	for _, name := range candidates[:min(len(candidates), maxGroups)] {
		name = shorten(strings.TrimSpace(name), maxNameLength)
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// shorten ends an overlong text with a digest of it, so that different names stay different.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	sum := sha256.Sum256([]byte(text))
	suffix := fmt.Sprintf("~%x", sum[:8])
	return strings.ToValidUTF8(text[:limit-len(suffix)], "") + suffix
}
