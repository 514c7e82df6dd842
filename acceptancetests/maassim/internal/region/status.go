package region

import (
	"fmt"
	"slices"
)

// Status is MAAS's numeric machine status.
type Status int

// The statuses that the simulator acts on.
const (
	New               Status = 0
	Commissioning     Status = 1
	Ready             Status = 4
	Reserved          Status = 5
	Deployed          Status = 6
	Broken            Status = 8
	Deploying         Status = 9
	Allocated         Status = 10
	FailedDeployment  Status = 11
	Releasing         Status = 12
	FailedReleasing   Status = 13
	DiskErasing       Status = 14
	FailedDiskErasing Status = 15
	Testing           Status = 21
)

// statuses is indexed by Status. The keyword is what the list filter takes.
var statuses = []struct{ name, keyword string }{
	{"New", "new"},
	{"Commissioning", "commissioning"},
	{"Failed commissioning", "failed_commissioning"},
	{"Missing", "missing"},
	{"Ready", "ready"},
	{"Reserved", "reserved"},
	{"Deployed", "deployed"},
	{"Retired", "retired"},
	{"Broken", "broken"},
	{"Deploying", "deploying"},
	{"Allocated", "allocated"},
	{"Failed deployment", "failed_deployment"},
	{"Releasing", "releasing"},
	{"Releasing failed", "failed_releasing"},
	{"Disk erasing", "disk_erasing"},
	{"Failed disk erasing", "failed_disk_erasing"},
	{"Rescue mode", "rescue_mode"},
	{"Entering rescue mode", "entering_rescue_mode"},
	{"Failed to enter rescue mode", "failed_entering_rescue_mode"},
	{"Exiting rescue mode", "exiting_rescue_mode"},
	{"Failed to exit rescue mode", "failed_exiting_rescue_mode"},
	{"Testing", "testing"},
	{"Failed testing", "failed_testing"},
}

// String returns MAAS's status_name, or "Status N" for a number it lacks.
func (s Status) String() string {
	if s < 0 || int(s) >= len(statuses) {
		return fmt.Sprintf("Status %d", int(s))
	}
	return statuses[s].name
}

func (s Status) keyword() string {
	if s < 0 || int(s) >= len(statuses) {
		return ""
	}
	return statuses[s].keyword
}

func isStatusKeyword(keyword string) bool {
	return slices.ContainsFunc(statuses, func(s struct{ name, keyword string }) bool { return s.keyword == keyword })
}

func (s Status) releasable() bool {
	return slices.Contains([]Status{Allocated, Reserved, Deploying, Deployed, Broken, FailedDeployment, FailedReleasing, FailedDiskErasing}, s)
}
