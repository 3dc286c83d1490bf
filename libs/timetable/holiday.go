package timetable

import "time"

// IsHoliday reports whether the day that a time's own clock shows is one of the buffer's holidays.
func (p Plan) IsHoliday(local time.Time) bool {
	return p.Buffer.ListsHoliday(local) || p.holidays().has(local)
}
