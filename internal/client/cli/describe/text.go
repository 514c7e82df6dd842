package describe

import (
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/internal/base/lists"
)

// MaxListed is how many machines a line names before it only counts the rest.
const MaxListed = 10

// MachineList returns "no machines", "machine 1" or "machines 1, 2".
func MachineList(ids []string) string {
	switch len(ids) {
	case 0:
		return "no machines"
	case 1:
		return "machine " + ids[0]
	default:
		return "machines " + lists.Abridge(ids, ", ", MaxListed)
	}
}

// CloudRegion returns "cloud/region", or only the cloud if there is no region.
func CloudRegion(cloud, region string) string { return strings.TrimSuffix(cloud+"/"+region, "/") }

// TimeStyle writes times as Juju does.
type TimeStyle struct {
	zone   *time.Location
	layout string
}

// LocalTimes is the default style.
func LocalTimes(zone *time.Location) TimeStyle { return TimeStyle{zone, "02 Jan 2006 15:04:05Z07:00"} }

// Times returns the style that --utc chooses.
func Times(utc bool) TimeStyle {
	if utc {
		return TimeStyle{time.UTC, "2006-01-02 15:04:05Z07:00"}
	}
	return LocalTimes(time.Local)
}

// Full returns the date and time, or "" for nil.
func (s TimeStyle) Full(at *timestamppb.Timestamp) string {
	if at == nil {
		return ""
	}
	return at.AsTime().In(s.zone).Format(s.layout)
}

// Clock is Full without the date.
func (s TimeStyle) Clock(at *timestamppb.Timestamp) string {
	return TimeStyle{s.zone, "15:04:05Z07:00"}.Full(at)
}
