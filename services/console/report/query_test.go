package report

import (
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func parse(t *testing.T, parameters string) (Query, error) {
	values, err := url.ParseQuery(parameters)
	require.NoError(t, err)
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	// It is already 2027 in Berlin.
	return ParseQuery(values, berlin, time.Date(2026, 12, 31, 23, 30, 0, 0, time.UTC))
}

func TestPeriodsAsPeopleTypeThem(t *testing.T) {
	for parameters, want := range map[string]string{
		"":                              "12-31 23:00 to 01-31 23:00: January 2027",
		"timezone=UTC":                  "12-01 00:00 to 01-01 00:00: December 2026",
		"month=last":                    "11-30 23:00 to 12-31 23:00: December 2026",
		"month=2026-10":                 "09-30 22:00 to 10-31 23:00: October 2026",
		"month=november":                "10-31 23:00 to 11-30 23:00: November 2026",
		"from=2026-10&to=Oct+2026":      "09-30 22:00 to 10-31 23:00: October 2026",
		"from=2026-11-3&to=Nov+5,+2026": "11-02 23:00 to 11-05 23:00: 3 Nov 2026 to 5 Nov 2026, both included",
		"from=25.10.2026&to=2026/10/25": "10-24 22:00 to 10-25 23:00: 25 October 2026",
		"from=yesterday":                "12-30 23:00 to 01-01 23:00: 31 Dec 2026 to 1 Jan 2027, both included",
		"from=2026-11-03+14:00&to=now":  "11-03 13:00 to 12-31 23:30: 3 Nov 2026 14:00 to 1 Jan 2027 00:30",
		"from=2026-11-03t14:00:00.5z&to=2026-11-3": "11-03 14:00 to 11-03 23:00: 3 Nov 2026 15:00 to 4 Nov 2026 00:00",
		// That day has no midnight.
		"from=2026-09-06&to=2026-09-06&timezone=America/Santiago": "09-06 04:00 to 09-07 03:00: 6 September 2026",
	} {
		q, err := parse(t, parameters)
		require.NoError(t, err, parameters)
		assert.Equal(t, want, q.period.Start.Format("01-02 15:04")+" to "+q.period.End.Format("01-02 15:04")+": "+describePeriod(q.period, q.zone), parameters)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for parameters, want := range map[string]string{
		"month=2026-13":                 `month cannot be "2026-13"`,
		"month=":                        `month cannot be ""`,
		"month=last&month=this":         "only once",
		"month=last&from=today":         "either month",
		"month=2027-02":                 "has not begun",
		"to=today":                      "to needs from",
		"from=03/11/2026":               `from cannot be "03/11/2026"`,
		"from=2026-11-01&to=2026-11-31": `to cannot be "2026-11-31"`,
		"from=2026-11-02&to=2026-11-01": "later than from",
		"from=today&to=9999-12-31":      "between the years",
		"from=0001-01-01":               "between the years",
		"timezone=Local":                "unknown time zone",
		"by=users":                      `cannot be by "users"`,
		"depth=0":                       "depth must be",
		"depth=1&by=user":               "by must have queue",
	} {
		_, err := parse(t, parameters)
		assert.ErrorContains(t, err, want, parameters)
	}
}

func TestAnyPeriodThatIsAcceptedHasBegunAndIsNotEmpty(t *testing.T) {
	random, parts := rand.New(rand.NewPCG(1, 2)), []string{"2026", "2026-11-03", "-", "-1", "11", "31", "T", "14:00", "Z", "+", "Nov", "now", ".", "0"}
	moment := func() string {
		var text strings.Builder
		for range 1 + random.IntN(3) {
			text.WriteString(parts[random.IntN(len(parts))])
		}
		return text.String()
	}
	accepted := 0
	for range 1000 {
		if q, err := parse(t, "from="+moment()); err == nil {
			accepted++
			require.False(t, q.period.IsEmpty())
			require.Less(t, q.period.Start.Year(), 2027)
		}
	}
	assert.Greater(t, accepted, 20)
}

func TestHoursAreReadOnlyWhereDaysWillNotDo(t *testing.T) {
	for parameters, want := range map[string]bool{
		"month=last&by=day": false, "month=last&timezone=Asia/Tokyo": false, "month=last&by=day&timezone=Europe/Paris": false,
		"month=last&by=day&timezone=Asia/Tokyo": true, "from=today": true,
	} {
		q, err := parse(t, parameters)
		require.NoError(t, err)
		berlin, _ := time.LoadLocation("Europe/Berlin")
		assert.Equal(t, want, q.Ledger(berlin).Hourly, parameters)
	}
}
