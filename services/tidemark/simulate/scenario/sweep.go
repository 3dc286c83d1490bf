package scenario

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/wording"
)

const maxVariants = 200

var (
	errTooMany      = fmt.Errorf("a sweep tries at most %d settings", maxVariants)
	errNothingToSet = errors.New("the scenario has no such buffer, pool or culling")
)

// Variant is a scenario with some of its settings changed, as its name says.
type Variant struct {
	Name string
	*Scenario
}

// sweptSetting sets one thing, of everything or of the one that is named.
type sweptSetting struct {
	parse  func(string) (int64, error)
	format func(int64) string
	set    func(s *Scenario, name string, value int64) error
}

var sweptSettings = map[string]sweptSetting{
	"buffer":        {countFrom(0), formatCount, setBuffer},
	"node-size":     {countFrom(1), formatCount, setNodeSize},
	"reserve-after": {parseDuration, formatDuration, setReserveAfter},
	"timeout":       {parseDuration, formatDuration, setTimeout},
}

// Sweep returns every combination of sweeps such as "buffer=0..100:20" and "timeout=15m,1h".
func (s *Scenario) Sweep(sweeps []string) ([]Variant, error) {
	variants := []Variant{{Scenario: s}}
	for i, sweep := range sweeps {
		var err error
		if slices.ContainsFunc(sweeps[:i], func(earlier string) bool { return settingOf(earlier) == settingOf(sweep) }) {
			err = errors.New("that setting is swept twice: give its values in one list")
		} else {
			variants, err = multiply(variants, sweep)
		}
		if err != nil {
			return nil, fmt.Errorf("--sweep %s: %w", wording.Quote(sweep), err)
		}
	}
	return variants, nil
}

func settingOf(sweep string) string {
	setting, _, _ := strings.Cut(sweep, "=")
	return setting
}

func multiply(variants []Variant, sweep string) (product []Variant, err error) {
	setting, list, _ := strings.Cut(sweep, "=")
	kind, name, _ := strings.Cut(setting, ".")
	k, known := sweptSettings[kind]
	if !known {
		return nil, errors.New("write buffer, timeout, node-size or reserve-after, then = and a list or a range, such as buffer=0..100:20")
	}
	values, err := k.values(list)
	if err != nil {
		return nil, err
	}
	if len(values)*len(variants) > maxVariants {
		return nil, errTooMany
	}
	for _, base := range variants {
		for _, value := range values {
			variant := Variant{strings.TrimSpace(base.Name + " " + setting + "=" + k.format(value)), base.Clone()}
			err := k.set(variant.Scenario, name, value)
			if errors.Is(err, errNothingToSet) {
				return nil, err
			} else if err == nil {
				_, _, err = variant.Config()
			}
			if err != nil {
				return nil, fmt.Errorf("at %s: %w", k.format(value), err)
			}
			product = append(product, variant)
		}
	}
	return product, nil
}

// values reads a list whose entries may be ranges, as FIRST..LAST:STEP.
func (k sweptSetting) values(list string) (values []int64, err error) {
	for entry := range strings.SplitSeq(list, ",") {
		bounds := []string{entry, entry, entry}
		if first, rest, isRange := strings.Cut(entry, ".."); isRange {
			last, step, _ := strings.Cut(rest, ":")
			bounds = []string{first, last, step}
			if step == "" {
				return nil, errors.New("a range needs a step, as in 0..100:20")
			}
		}
		var numbers [3]int64
		for i, bound := range bounds {
			numbers[i], err = k.parse(strings.TrimSpace(bound))
			if err != nil {
				return nil, err
			}
		}
		if numbers[0] > numbers[1] || numbers[0] < numbers[1] && numbers[2] == 0 {
			return nil, errors.New("a range must go up, by a step above zero")
		}
		for value := numbers[0]; value <= numbers[1]; value += max(1, numbers[2]) {
			values = append(values, value)
			if len(values) > maxVariants {
				return nil, errTooMany
			}
		}
	}
	return values, nil
}

func countFrom(least uint64) func(string) (int64, error) {
	return func(text string) (int64, error) {
		count, err := strconv.ParseUint(text, 10, 16)
		if err != nil || count < least {
			return 0, fmt.Errorf("%s is not a whole number from %d to %d", wording.Quote(text), least, math.MaxUint16)
		}
		return int64(count), nil
	}
}

func formatCount(count int64) string { return strconv.FormatInt(count, 10) }

func parseDuration(text string) (int64, error) {
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 || duration > maxDuration {
		return 0, fmt.Errorf("%s is not a duration such as 15m", wording.Quote(text))
	}
	return int64(duration), nil
}

func formatDuration(duration int64) string { return wording.Duration(time.Duration(duration)) }

func setBuffer(s *Scenario, name string, seats int64) error {
	err := errNothingToSet
	for _, buffer := range s.Settings().Each("buffers") {
		if name == "" || buffer["name"] == name {
			buffer.Fix(int(seats))
			err = nil
		}
	}
	return err
}

func setTimeout(s *Scenario, name string, timeout int64) error {
	culling := s.Settings().At("culling")
	policies := slices.Concat(culling.Each("hubs"), culling.Each("notebooks"))
	if len(policies) == 0 || name != "" {
		return errNothingToSet
	}
	for _, policy := range policies {
		policy["timeout"] = formatDuration(timeout)
		if pressure, err := time.ParseDuration(fmt.Sprint(policy["pressureTimeout"])); err == nil && int64(pressure) >= timeout {
			policy["pressureTimeout"] = nil
		}
	}
	return nil
}

func setReserveAfter(s *Scenario, name string, after int64) error {
	if name != "" {
		return errNothingToSet
	}
	reservation := map[string]any{}
	maps.Copy(reservation, s.Settings().At("reservation"))
	reservation["after"], s.Settings()["reservation"] = formatDuration(after), reservation
	return nil
}
