package config

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// identityKind is "user" or "group", with the names that YuniKorn lets queues.yaml use for it.
type identityKind struct {
	noun    string
	pattern *regexp.Regexp
	rule    string
}

var (
	userKind = &identityKind{"user", regexp.MustCompile(`^[_a-zA-Z][a-zA-Z0-9:#/_.@-]*[$]?$`),
		"a user's name starts with a letter or _ and goes on with letters, digits and : # / _ . @ -"}
	groupKind = &identityKind{"group", regexp.MustCompile(`^[_a-zA-Z][a-zA-Z0-9:_.-]*$`),
		"a group's name starts with a letter or _ and goes on with letters, digits and : _ . -"}
)

// Names is a set of users or of groups.
type Names map[string]bool

// add keeps a name only if it is valid.
func (n *Names) add(d *decoder, at yamlfile.Position, kind *identityKind, name string) {
	if !kind.pattern.MatchString(name) {
		d.MistakeAt(at, "the list cannot name %s", subject{kind, name}).Advise("%s", kind.rule)
		return
	}
	if *n == nil {
		*n = Names{}
	}
	(*n)[name] = true
}

// ACL says who may use a queue.
type ACL struct {
	Everyone      bool
	Users, Groups Names
}

// Allows reports whether the list has the user or one of the groups.
func (a ACL) Allows(user string, groups []string) bool {
	return a.Everyone || a.Users[user] || slices.ContainsFunc(groups, func(group string) bool { return a.Groups[group] })
}

// readACL adds "user1,user2 group1,group2" to an ACL.
func (d *decoder) readACL(text *string, acl *ACL) {
	if strings.TrimSpace(*text) == Wildcard {
		acl.Everyone = true
		return
	}
	if *text == "" || d.Spend(d.At(text), "names in ACLs", 1+strings.Count(*text, ","), maxListedNames) {
		return
	}
	users, groups, _ := strings.Cut(strings.TrimRight(*text, " \n"), " ")
	if strings.Contains(groups, " ") {
		d.ErrorAt(d.At(text), "the ACL %s has more than one space", wording.Quote(*text)).Advise(`write "user1,user2 group1,group2"`)
		return
	}
	if strings.HasSuffix(users, ",") && groups != "" {
		d.MistakeAt(d.At(text), "%s is read as groups, because it follows a space", wording.Quote(groups)).Advise("separate users with commas alone")
	}
	read := func(list string, kind *identityKind, into *Names) {
		if list == Wildcard {
			acl.Everyone = true
			return
		}
		for name := range strings.SplitSeq(list, ",") {
			if name != "" {
				into.add(d, d.At(text), kind, name)
			}
		}
	}
	read(users, userKind, &acl.Users)
	read(groups, groupKind, &acl.Groups)
}

// Filter says to whom a placement rule applies. The zero Filter passes everyone.
type Filter struct {
	deny bool
	// selective is false if the filter lists nobody, and so stands for everyone.
	selective     bool
	users, groups matcher
}

// Passes reports whether the rule applies to a user with these groups.
func (f *Filter) Passes(user string, groups []string) bool {
	matched := !f.selective || f.users.matches(user) || slices.ContainsFunc(groups, f.groups.matches)
	return matched != f.deny
}

type matcher struct {
	names   Names
	pattern *regexp.Regexp
}

func (m *matcher) matches(name string) bool {
	return m.names[name] || m.pattern != nil && m.pattern.MatchString(name)
}

type filterSpec struct {
	Type   string   `key:"type" default:"allow" doc:"allow or deny."`
	Users  []string `key:"users" doc:"User names, or one regular expression."`
	Groups []string `key:"groups" doc:"Group names, or one regular expression."`

	filter Filter
}

func (f *filterSpec) check(d *decoder) {
	switch folded := strings.ToLower(f.Type); {
	case !d.Sound(&f.Type) || folded == "allow" || f.Type == "deny":
	case folded == "deny":
		d.MistakeAt(d.At(&f.Type), "filter type %s says deny, but YuniKorn takes it for allow", wording.Quote(f.Type)).Advise("write deny or allow in lower case")
	default:
		d.ErrorAt(d.At(&f.Type), "a filter's type cannot be %s", wording.Quote(f.Type)).Advise("write allow or deny")
	}
	f.filter = Filter{
		deny:      strings.EqualFold(f.Type, "deny"),
		selective: len(f.Users)+len(f.Groups) > 0,
		users:     d.readMatcher(f.Users, userKind),
		groups:    d.readMatcher(f.Groups, groupKind),
	}
}

// maxPattern bounds a regular expression, which is run for every pod.
const maxPattern = 4096

func (d *decoder) readPattern(at yamlfile.Position, text string) *regexp.Regexp {
	spend := func(steps int) bool { return d.Spend(at, "steps in regular expressions", steps, maxPatternSteps) }
	// Parsing takes memory too, so the text is paid for first.
	if spend(len(text)) {
		return nil
	}
	parsed, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		d.ErrorAt(at, "%s is not a regular expression", wording.Quote(text)).Advise("use RE2 syntax, in which .* matches any name")
		return nil
	}
	if spend(patternSteps(parsed)) {
		return nil
	}
	// Compiling fails only where parsing does.
	return regexp.MustCompile(text)
}

func (d *decoder) readMatcher(list []string, kind *identityKind) (m matcher) {
	for i, name := range list {
		switch at := d.At(&list[i]); {
		case !d.Sound(&list[i]):
		case len(list) > 1:
			m.names.add(d, at, kind, name)
		case len(name) > maxPattern:
			d.ErrorAt(at, "a filter's entry is longer than %d bytes", maxPattern).Advise("list the names one by one")
		case strings.ContainsAny(name, `^$*+?()[{}|`):
			m.pattern = d.readPattern(at, name)
		case kind.pattern.MatchString(name):
			m.names = Names{name: true}
		default:
			d.ErrorAt(at, "a filter cannot name %s", subject{kind, name}).Advise("%s; match any other with a regular expression, ^like this$", kind.rule)
		}
	}
	return m
}
