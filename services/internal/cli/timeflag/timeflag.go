// Package timeflag reads --since and --until as people write them: "2h ago", 03:00, a date, or a log position.
package timeflag

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/text/duration"
)

// TimeOrPosition is the value of --since and --until. Its Moment is nil while it is not set.
type TimeOrPosition struct {
	*v1.Moment
	text string
}

func (m *TimeOrPosition) String() string { return m.text }

func (m *TimeOrPosition) Type() string { return "time" }

func (m *TimeOrPosition) Set(text string) (err error) {
	m.text = text
	m.Moment, err = parse(text, time.Now())
	return err
}

// Time is a TimeOrPosition that cannot be a log position.
type Time struct{ TimeOrPosition }

func (t *Time) Set(text string) error {
	err := t.TimeOrPosition.Set(text)
	if errors.Is(err, errSyntax) || err == nil && t.GetTime() == nil {
		return errors.New(`give a length of time with its unit, such as 24h or 7d, or a time, such as "2026-03-01 03:00"`)
	}
	return err
}

// CheckPast refuses a time that has not come yet.
func (t *Time) CheckPast(now time.Time) error {
	if at := t.GetTime(); at != nil && at.AsTime().After(now) {
		// The distance shows a slip of the zone. That of a far date could be more than a Duration holds.
		ahead := "more than a year"
		if at.AsTime().Before(now.AddDate(1, 0, 0)) {
			ahead = duration.Format(at.AsTime().Sub(now))
		}
		return fmt.Errorf("%q is %s in the future; give a time that has passed, or a length such as 24h", t.text, ahead)
	}
	return nil
}

var errSyntax = errors.New(`give a time, such as 2026-03-01T03:00:00Z, "2026-03-01 03:00", 03:00 or "2h ago", or a log position`)

// parse reads a time with no zone in now's, and one with no date as the last time that the clock showed it.
func parse(text string, now time.Time) (*v1.Moment, error) {
	text = strings.Join(strings.Fields(text), " ")
	if position, err := strconv.ParseUint(strings.TrimPrefix(text, "#"), 10, 64); err == nil {
		return &v1.Moment{Point: &v1.Moment_Position{Position: position}}, nil
	}
	at, err := parseTime(text, now)
	if err != nil {
		return nil, err
	}
	return &v1.Moment{Point: &v1.Moment_Time{Time: timestamppb.New(at)}}, nil
}

var clockLayouts = []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM", "3PM", "3:04:05 PM", "3:04 PM", "3 PM"}

func parseTime(text string, now time.Time) (time.Time, error) {
	if ago, ok := parseAgo(text); ok {
		return now.Add(-ago), nil
	}
	text = strings.ToUpper(text)
	zone := now.Location()
	if rest, utc := strings.CutSuffix(text, " UTC"); utc {
		text, zone = rest, time.UTC
	}
	now = now.In(zone)
	for word, days := range map[string]int{"TODAY": 0, "YESTERDAY": -1} {
		text = strings.Replace(text, word, now.AddDate(0, 0, days).Format(time.DateOnly), 1)
	}
	if at, err := time.ParseInLocation(time.DateOnly, text, zone); err == nil {
		return at, nil
	}
	for _, clock := range clockLayouts {
		for _, offset := range []string{"", "Z07:00", " Z07:00", "Z0700", " Z0700"} {
			for _, date := range []string{time.DateOnly + "T", time.DateOnly + " "} {
				if at, err := time.ParseInLocation(date+clock+offset, text, zone); err == nil {
					return at, nil
				}
			}
			for _, day := range []time.Time{now.AddDate(0, 0, 1), now, now.AddDate(0, 0, -1), now.AddDate(0, 0, -2)} {
				if at, err := time.ParseInLocation(time.DateOnly+" "+clock+offset, day.Format(time.DateOnly)+" "+text, zone); err == nil && !at.After(now) {
					return at, nil
				}
			}
		}
	}
	if strings.Count(text, "/") == 2 {
		return time.Time{}, fmt.Errorf("a date with slashes could be day or month first; write it as %s", now.Format(time.DateOnly))
	}
	return time.Time{}, errSyntax
}

// parseAgo reads "now", "2h", "1h30m ago" and "3 days ago".
func parseAgo(text string) (ago time.Duration, ok bool) {
	if strings.EqualFold(text, "now") {
		return 0, true
	}
	if strings.HasSuffix(strings.ToLower(text), " ago") {
		text = text[:len(text)-len(" ago")]
	}
	ago, err := duration.Parse(strings.TrimPrefix(text, "-"))
	return ago, err == nil
}
