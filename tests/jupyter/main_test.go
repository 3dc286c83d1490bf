// Package jupyter tests deploy/jupyter on a real JupyterHub and JupyterLab, in a real browser.
package jupyter

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

var pictures = flag.String("pictures", "", "a `folder` to save pictures of the pages in")

const (
	hostile = `<img src=x onerror=alert(1)><b>100%s</b>`
	// zone is the browser's. It is off UTC by no whole hour.
	zone = "Asia/Kathmandu"
)

// routine matches the lines of a hub's log that explain no failure.
var routine = regexp.MustCompile(`ConfigProxy|] (200|204|302|304|424) (GET|POST)`)

func TestMain(m *testing.M) { labtest.Main(m, lab.Options{}) }

func install(t *testing.T) lab.Installation {
	installation, err := lab.InstallJupyterPackage(t.Context(), t.TempDir())
	labtest.Need(t, err)
	return installation
}

func absolute(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	require.NoError(t, err)
	return path
}

func closeWithTest(t *testing.T, process *lab.JupyterProcess) {
	t.Cleanup(func() {
		if assert.NoError(t, process.Close()); t.Failed() {
			lines := slices.DeleteFunc(strings.Split(process.Log(), "\n"), routine.MatchString)
			t.Log(strings.Join(lines[max(0, len(lines)-60):], "\n"))
		}
	})
}

func originOf(hub lab.JupyterHub) string { return strings.TrimSuffix(hub.URL, "/hub/api/") }

// newTab opens a page in a tab of its own, and returns the tab that it leaves.
func newTab(b *labtest.Browser, url string) (left string) {
	left = b.Switch("")
	b.Open("about:blank")
	b.Do("Emulation.setTimezoneOverride", map[string]any{"timezoneId": zone})
	b.Do("Emulation.setLocaleOverride", map[string]any{"locale": "en-GB"})
	b.Do("Emulation.setDeviceMetricsOverride", map[string]any{"width": 1000, "height": 440, "deviceScaleFactor": 1, "mobile": false})
	b.Open(url)
	return left
}

// logIn ends on the hub's home page.
func logIn(b *labtest.Browser, hub lab.JupyterHub, user string) {
	b.Open(originOf(hub) + "/hub/login?next=/hub/home")
	b.AwaitText("form", "Username")
	b.Read(fmt.Sprintf(`(username_input.value = %q, password_input.value = %q, document.forms[0].submit())`, user, lab.HubPassword))
	b.AwaitText("#start", "My Server")
}

// onTheClock is a time as the browser shows it.
func onTheClock(t *testing.T, at time.Time) string {
	location, err := time.LoadLocation(zone)
	require.NoError(t, err)
	return at.In(location).Format("at 15:04")
}

func picture(t *testing.T, b *labtest.Browser, name string) {
	if *pictures != "" {
		var shot struct{ Data []byte }
		require.NoError(t, b.Call("Page.captureScreenshot", map[string]any{}, &shot))
		require.NoError(t, os.WriteFile(filepath.Join(*pictures, name+".png"), shot.Data, 0o644))
	}
}

func TestThePackagesOwnTests(t *testing.T) {
	report, err := install(t).Python(t.Context(), "../../deploy/jupyter", "-m", "pytest", "-q", "-p", "no:cacheprovider")
	require.NoError(t, err, report)
	t.Log(report)
}
