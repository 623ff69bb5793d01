package scalar

import (
	"bytes"
	"encoding/binary"
	"time"
)

// Zone says how a time names its zone.
type Zone uint8

// The ways to name a zone.
const (
	NoZone    Zone = iota
	RFCZone        // Z or +05:30
	ShortZone      // +0530 or +05
)

// Time is a date and time of day.
type Time struct {
	Micros int64 // since 1970; in UTC if there is a zone
	Offset int32 // of the zone, in seconds
	Zone   Zone
	Fit    Fit // Nearest if it is finer than microseconds, None if it is no time
}

const (
	// MicrosPerDay is the length of a day.
	MicrosPerDay = 24 * 60 * 60 * 1_000_000
	// MinDays starts the year 1. Not every engine can show an earlier date.
	MinDays = -719162
	// MaxDays ends the year 9999.
	MaxDays = 2932896
	// MinMicros starts MinDays.
	MinMicros = MinDays * MicrosPerDay
	// MaxMicros ends MaxDays.
	MaxMicros = (MaxDays+1)*MicrosPerDay - 1

	dateLength = len(time.DateOnly)
	timeLength = len(time.DateTime)
)

// ParseDate reads YYYY-MM-DD as days since 1970.
func ParseDate(text []byte) (days int64, ok bool) {
	if len(text) != dateLength || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	century, year, month, day := twoDigits(text), twoDigits(text[2:]), twoDigits(text[5:]), twoDigits(text[8:])
	if century > 99 || year > 99 || century+year == 0 || month-1 >= 12 || day-1 >= 31 {
		return 0, false
	}
	year += century * 100
	if day > 28 && daysSince1970(year, month, day) >= daysSince1970(year, month+1, 1) {
		return 0, false
	}
	return daysSince1970(year, month, day), true
}

// daysSince1970 counts years from March, so that a leap day ends its year.
func daysSince1970(year, month, day uint) int64 {
	if month < 3 {
		year, month = year-1, month+12
	}
	return int64(365*year+year/4-year/100+year/400+(153*(month-3)+2)/5+day) - 719469
}

// twoDigits returns more than 99 if text does not start with two digits.
func twoDigits(text []byte) uint {
	tens, ones := text[0]-'0', text[1]-'0'
	if tens > 9 || ones > 9 {
		return 100
	}
	return uint(tens)*10 + uint(ones)
}

// ParseTime reads RFC 3339, whose zone may be short or missing. Unlike time.Parse it
// tells whether digits were lost, and allocates for no zone and no mistake.
func ParseTime(text []byte) Time {
	if len(text) < timeLength || text[10]|0x20 != 't' && text[10] != ' ' || text[13] != ':' || text[16] != ':' {
		return Time{}
	}
	days, ok := ParseDate(text[:dateLength])
	hour, minute, second := twoDigits(text[11:]), twoDigits(text[14:]), twoDigits(text[17:])
	if !ok || hour > 23 || minute > 59 || second > 59 {
		return Time{}
	}
	micros, fit, rest := parseFraction(text[timeLength:])
	offset, zone, ok := parseZone(rest)
	micros += days*MicrosPerDay + (int64(hour*3600+minute*60+second)-offset)*1e6
	if micros == MaxMicros+1 && fit == Nearest {
		micros = MaxMicros // .NET's "end of time" must not round into the year 10000
	}
	if !ok || micros < MinMicros || micros > MaxMicros {
		return Time{}
	}
	return Time{micros, int32(offset), zone, fit}
}

// ParseInstant reads a setting's time, which must have a zone: +0530 will do, as `date +%z` prints it.
func ParseInstant(text string) (time.Time, bool) {
	t := ParseTime([]byte(text))
	return time.UnixMicro(t.Micros).UTC(), t.Fit != None && t.Zone != NoZone
}

func parseFraction(text []byte) (micros int64, fit Fit, rest []byte) {
	if len(text) < 2 || text[0] != '.' || text[1]-'0' > 9 {
		return 0, Exact, text
	}
	i, fit := 1, Exact
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		digit := int64(text[i] - '0')
		switch {
		case i <= 6:
			micros = micros*10 + digit
		case i == 7 && digit >= 5:
			micros, fit = micros+1, Nearest
		case digit != 0:
			fit = Nearest
		}
	}
	for range 7 - i {
		micros *= 10
	}
	return micros, fit, text[i:]
}

func parseZone(text []byte) (seconds int64, zone Zone, ok bool) {
	var minutes uint
	switch {
	case len(text) == 0:
		return 0, NoZone, true
	case len(text) == 1:
		return 0, RFCZone, text[0]|0x20 == 'z'
	case len(text) == 3:
		zone = ShortZone
	case len(text) == 5:
		zone, minutes = ShortZone, twoDigits(text[3:])
	case len(text) == 6 && text[3] == ':':
		zone, minutes = RFCZone, twoDigits(text[4:])
	default:
		return 0, NoZone, false
	}
	hours := twoDigits(text[1:])
	if seconds = int64(hours*3600 + minutes*60); text[0] == '-' {
		seconds = -seconds
	}
	return seconds, zone, (text[0] == '+' || text[0] == '-') && hours <= 23 && minutes <= 59
}

// AppendDate appends days since 1970 as YYYY-MM-DD.
func AppendDate(dst []byte, days int64) []byte {
	t := time.Unix(days*(MicrosPerDay/1e6), 0).UTC()
	year, month, day := t.Date()
	if year < 0 || year > 9999 {
		return t.AppendFormat(dst, time.DateOnly)
	}
	a, b, c, d := pair(uint32(year/100)), pair(uint32(year%100)), pair(uint32(month)), pair(uint32(day))
	return append(dst, a[0], a[1], b[0], b[1], '-', c[0], c[1], '-', d[0], d[1])
}

// AppendTime appends micros as RFC 3339, ending in Z.
func AppendTime(dst []byte, micros int64) []byte {
	dst = bytes.TrimRight(new(Clock).Append(dst, micros), "0")
	return append(bytes.TrimSuffix(dst, []byte(".")), 'Z')
}

// Clock prints times. It keeps the last one's date, which the next mostly shares.
type Clock struct {
	day    int64
	date   [Short]byte
	length int
}

// Append appends micros as RFC 3339, with six digits after the point and no zone.
func (c *Clock) Append(dst []byte, micros int64) []byte {
	days, rest := micros/MicrosPerDay, micros%MicrosPerDay
	if rest < 0 {
		days, rest = days-1, rest+MicrosPerDay
	}
	if days != c.day || c.length == 0 {
		c.day, c.length = days, len(append(AppendDate(c.date[:0], days), 'T'))
	}
	seconds := uint32(rest / 1e6)
	h, m, s := pair(seconds/3600), pair(seconds/60%60), pair(seconds%60)
	dst = append(AppendShort(dst, c.date[:c.length]), h[0], h[1], ':', m[0], m[1], ':', s[0], s[1])
	return appendMicros(dst, uint32(rest%1e6))
}

// appendMicros appends a point and six digits.
func appendMicros(dst []byte, micros uint32) []byte {
	return binary.LittleEndian.AppendUint64(dst, (eightDigits(micros)|asciiZeros)>>16<<8|'.')[:len(dst)+7]
}

func pair(n uint32) [2]byte { return pairs[n] }

var pairs = func() (all [100][2]byte) {
	for n := range byte(len(all)) {
		all[n] = [2]byte{'0' + n/10, '0' + n%10}
	}
	return all
}()
