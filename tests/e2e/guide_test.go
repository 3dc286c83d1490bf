package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

// A guide is followed from top to bottom:
//
//   - A yaml block is saved under the name in its first line, "# NAME" or "# Add to NAME".
//   - An sh block is run once, and must succeed.
//   - Each command of a console block is repeated until it prints what follows it. See asQuoted.
//   - The comments "N days pass" and "the month ends" steer a lab.TimeLapse.
var (
	guideStep = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$|^<!-- (\\d+) days pass -->$|^<!-- the month ends -->$")
	fileName  = regexp.MustCompile(`^# (Add to )?([\w.-]+)\n`)
	prompt    = regexp.MustCompile(`(?m)^\$ `)
)

func TestTheGuideForResearchGroupsCanBeFollowed(t *testing.T) {
	page, err := os.ReadFile("../../docs/guides/research-groups.md")
	require.NoError(t, err)
	// Neither the budget's week nor the month may end meanwhile.
	zone := lab.ZoneFarFromMidnight()
	guide := strings.ReplaceAll(string(page), "Europe/Berlin", zone)
	c, ctx, data := labtest.New(t), t.Context(), t.TempDir()
	controllers, err := c.StartWorkloadControllers(ctx, t.TempDir())
	labtest.Need(t, err)
	t.Cleanup(controllers.Kill)
	c.Create(append(lab.ResearchNodes(), lab.Config().Settings("ledger: {timezone: "+zone+"}"))...)
	reader, lapse := newReader(t, c, c.StartUp("--data-dir", data)), lab.NewTimeLapse(data)

	for _, step := range guideStep.FindAllStringSubmatch(guide, -1) {
		switch language, text := step[1], step[2]; {
		case language == "yaml":
			reader.save(text)
		case language == "sh":
			output, err := reader.run(text)
			require.NoError(t, err, "%s%s", text, output)
			assert.NotContains(t, output, ": warning: ", text)
		case language == "console":
			reader.await(text)
		case step[3] != "":
			days, _ := strconv.Atoi(step[3])
			require.NoError(t, lapse.Pass(ctx, days))
		case strings.Contains(step[0], "the month ends"):
			require.NoError(t, lapse.EndMonth(ctx, zone))
		default:
			require.Fail(t, "this block would go untested", step[0])
		}
	}
	for name, words := range map[string]string{"usage.csv": "root.students,ada,t4", "physics.html": "root.physics"} {
		content, err := os.ReadFile(filepath.Join(reader.dir, name))
		require.NoError(t, err)
		assert.Contains(t, string(content), words)
	}
}

// reader is someone who follows a guide, in an empty directory, with kubectl and tidemark on the PATH.
type reader struct {
	t   *testing.T
	dir string
	env []string
}

func newReader(t *testing.T, c *labtest.Case, up *lab.Service) reader {
	kubectl, err := lab.Program(t.Context(), "kubectl")
	labtest.Need(t, err)
	tidemark := command(t, c, up)
	path := strings.Join([]string{filepath.Dir(tidemark.Path), filepath.Dir(kubectl), os.Getenv("PATH")}, string(os.PathListSeparator))
	return reader{t, t.TempDir(), append(tidemark.Env, "PATH="+path, "HOME="+t.TempDir(), "GORACE=atexit_sleep_ms=0")}
}

func (r reader) save(block string) {
	name := fileName.FindStringSubmatch(block)
	require.NotNil(r.t, name, "this block names no file:\n%s", block)
	path := filepath.Join(r.dir, name[2])
	if name[1] != "" {
		before, err := os.ReadFile(path)
		require.NoError(r.t, err)
		block = string(before) + block
	}
	require.NoError(r.t, os.WriteFile(path, []byte(block), 0o600))
}

func (r reader) run(script string) (string, error) {
	shell := exec.CommandContext(r.t.Context(), "bash", "-euo", "pipefail", "-c", script)
	shell.Dir, shell.Env = r.dir, r.env
	output, err := shell.CombinedOutput()
	return string(output), err
}

func (r reader) await(transcript string) {
	for _, exchange := range prompt.Split(transcript, -1)[1:] {
		line, quoted, _ := strings.Cut(exchange, "\n")
		require.EventuallyWithT(r.t, func(t *assert.CollectT) {
			output, err := r.run(line)
			assert.NoError(t, err)
			assert.True(t, asQuoted(quoted, output), "$ %s\n%s\nThe guide has:\n%s", line, output, quoted)
		}, lab.Patience, 500*time.Millisecond)
	}
}

// byTheClock matches what depends on when a guide is followed: dates, months, ages, and the hours of up to six minutes.
var byTheClock = regexp.MustCompile(`\b(Mon(day)? \d+ [A-Z][a-z]+( \d{4})?|[A-Z][a-z]+ 20\d\d|20\d\d-\d\d-\d\d|(\d+[ms])+|0\.0\d{3})\b`)

// asQuoted reports whether output is what a guide quotes, but for spacing and the clock. A line of "..." stands for any lines.
func asQuoted(quoted, output string) bool {
	plain := func(text string) string {
		return byTheClock.ReplaceAllString(strings.Join(append(strings.Fields(text), ""), " "), "*")
	}
	var parts []string
	for part := range strings.SplitSeq("\n"+quoted, "\n...\n") {
		parts = append(parts, regexp.QuoteMeta(plain(part)))
	}
	return regexp.MustCompile("^" + strings.Join(parts, "(.* )?") + "$").MatchString(plain(output))
}

func TestOnlyTheClockMayDifferFromAGuide(t *testing.T) {
	const quoted = "Usage, November 2026\nfold   4 GPUs   12s   2,688.5\n"
	assert.True(t, asQuoted(quoted, "Usage, May 2027\nfold 4 GPUs 1m3s 2,688.5"))
	assert.True(t, asQuoted("...\n"+quoted+"...\n", "before\n"+quoted+"after"))
	assert.False(t, asQuoted("...\n4\n...\n", "14 45"))
	for _, other := range []string{"", quoted + "more", strings.Replace(quoted, "4", "5", 1), strings.Replace(quoted, ".5", ".6", 1)} {
		assert.False(t, asQuoted(quoted, other), other)
	}
}
