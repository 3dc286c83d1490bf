package workload

import (
	"cmp"
	"maps"
	"regexp"
	"strings"
)

var (
	plainNumber = regexp.MustCompile(`^\d+(\.\d+)?$`)
	// namesUnit matches a header that ends in a unit other than its column's own, such as "Runtime (min)" or "mem_kb".
	namesUnit = regexp.MustCompile(`(?i)[^a-z](ns|us|ms|milli[a-z]*|mins?|minutes|h|hrs?|hours|days|[kmgt]i?b)[^a-z]*$`)
)

var fixedUnits = map[string]string{"cpu_milli": "m", "memory_mib": "Mi"}

// stateUnits gives the table's columns the units that the scenario states. The times of a row share one.
func (t *table) stateUnits(stated map[string]string) {
	t.units = map[string]string{}
	maps.Copy(t.units, stated)
	for _, column := range []string{"start", "end"} {
		t.units[column] = cmp.Or(stated[column], stated["arrival"])
	}
}

// checkUnitIsKnown refuses a plain number under a header that names a unit, unless the scenario does too.
func (r *row) checkUnitIsKnown(column string) {
	if r.units == nil || r.units[column] != "" {
		return
	}
	if unit := namesUnit.FindStringSubmatch(r.scenario.Workload.Columns[column]); unit != nil {
		r.refuse(column, "the header speaks of "+unit[1]+", so write the unit after each number"+r.orState("units: {"+column+": UNIT}"))
	}
}

// quantity returns a cell as Kubernetes would write it.
func (r *row) quantity(column string) string {
	text := r.number(column)
	if unit, fixed := fixedUnits[column]; fixed {
		return text + unit
	}
	if !plainNumber.MatchString(text) {
		return text
	}
	r.checkUnitIsKnown(column)
	return text + strings.TrimPrefix(r.units[column], "1")
}

// orState offers a key of the scenario's workload as a fix. A log of arrivals has no such keys.
func (r *row) orState(key string) string {
	if r.units == nil {
		return ""
	}
	return ", or give the scenario's workload " + key
}
