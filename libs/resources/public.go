package resources

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// publicUnit is the Value of what events, records and the API count as one: a millicore, a byte or a device.
func publicUnit(name string) int64 {
	if name == CPU {
		return 1
	}
	return Unit(name)
}

// Whole is an amount given in millicores, bytes or whole devices.
func Whole(name string, count int64) Amount {
	unit := publicUnit(name)
	if unit > 1 && (count > MaxValue/unit || count < -MaxValue/unit) {
		return Amount{name, max(-1, min(1, count)) * MaxValue}
	}
	return Amount{name, count * unit}
}

// RoundedUp is the amount in millicores, bytes or whole devices. It suits what is used or asked for.
func (a Amount) RoundedUp() int64 {
	unit := publicUnit(a.Name)
	if a.Value%unit > 0 {
		return a.Value/unit + 1
	}
	return a.Value / unit
}

// RoundedDown is like RoundedUp, and suits what is allowed or left.
func (a Amount) RoundedDown() int64 { return -Amount{a.Name, -a.Value}.RoundedUp() }

// FromMap builds a list from millicores, bytes and whole devices, as the public events have them.
func FromMap(counts map[string]int64) List {
	list := FromValues(counts)
	for i, amount := range list {
		list[i] = Whole(amount.Name, amount.Value)
	}
	return list
}

// Map returns millicores, bytes and whole devices by name. A part of a device counts as one.
func (l List) Map() map[string]int64 {
	counts := make(map[string]int64, len(l))
	for _, amount := range l {
		counts[amount.Name] = amount.RoundedUp()
	}
	return counts
}

// AppendJSON appends the number of millicores, bytes or devices. Only that of devices can have decimals.
func (a Amount) AppendJSON(text []byte) []byte {
	unit := publicUnit(a.Name)
	whole, part := a.Value/unit, a.Value%unit
	if part == 0 {
		return strconv.AppendInt(text, whole, 10)
	}
	if part < 0 {
		text, whole, part = append(text, '-'), -whole, -part
	}
	return bytes.TrimRight(fmt.Appendf(text, "%d.%03d", whole, part), "0")
}

// ParseJSON reads what AppendJSON writes.
func ParseJSON(name string, number []byte) (Amount, error) {
	whole, decimals, hasPart := bytes.Cut(number, []byte("."))
	if !hasPart || publicUnit(name) == 1 {
		count, err := strconv.ParseInt(string(number), 10, 64)
		return Whole(name, count), err
	}
	if len(decimals) > 3 {
		return Amount{}, fmt.Errorf("%.40s of %.80s is finer than a thousandth", number, name)
	}
	value, err := strconv.ParseInt(string(whole)+string(decimals)+strings.Repeat("0", 3-len(decimals)), 10, 64)
	return Amount{name, bounded(value)}, err
}

// MarshalJSON writes an object of numbers.
func (l List) MarshalJSON() ([]byte, error) {
	text := append(make([]byte, 0, 64), '{')
	for i, amount := range l {
		if i > 0 {
			text = append(text, ',')
		}
		name, err := json.Marshal(amount.Name)
		if err != nil {
			return nil, err
		}
		text = amount.AppendJSON(append(append(text, name...), ':'))
	}
	return append(text, '}'), nil
}

// UnmarshalJSON reads an object of numbers.
func (l *List) UnmarshalJSON(text []byte) error {
	var numbers map[string]json.RawMessage
	if err := json.Unmarshal(text, &numbers); err != nil {
		return err
	}
	values := make(map[string]int64, len(numbers))
	for name, number := range numbers {
		amount, err := ParseJSON(name, number)
		if err != nil {
			return &json.UnmarshalTypeError{Value: "amount", Type: reflect.TypeFor[int64](), Field: name}
		}
		values[name] = amount.Value
	}
	*l = FromValues(values)
	return nil
}
