package config

import "time"

// Forecast lets a buffer follow the learned pattern of arrivals.
type Forecast struct {
	Max      int    `key:"max" required:"true" min:"1" doc:"The most seats that the forecast may keep warm."`
	Timezone string `key:"timezone" longest:"64" default:"UTC" doc:"The IANA time zone by whose clocks people keep their week."`
	// MaxReserve is nil where Max is the only bound.
	MaxReserve *int `key:"maxReserve" doc:"The most seats to keep in reserve for bursts that come unannounced. If absent, max."`

	zone *time.Location
}

// Zone is the location that Timezone names.
func (f *Forecast) Zone() *time.Location { return f.zone }

func (f *Forecast) check(d *decoder) { f.zone = ParseZone(d.Decoder, &f.Timezone) }
