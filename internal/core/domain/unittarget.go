package domain

import "strings"

// UnitTarget is how a user points at one unit: by its name, or as "web/leader".
type UnitTarget string

const leaderTargetSuffix = "/leader"

// ParseUnitTarget checks a target that came from outside.
func ParseUnitTarget(text string) (UnitTarget, error) {
	name := text
	if application, isLeader := strings.CutSuffix(text, leaderTargetSuffix); isLeader {
		name = string(ApplicationName(application).Unit(0))
	}
	if _, err := ParseUnitName(name); err != nil {
		return "", NotValidf("%q is not a unit, such as web/0 or web/leader", text)
	}
	return UnitTarget(text), nil
}

// LeaderOf returns the application whose leader is meant, if the target is not a unit's own name.
func (t UnitTarget) LeaderOf() (ApplicationName, bool) {
	application, isLeader := strings.CutSuffix(string(t), leaderTargetSuffix)
	return ApplicationName(application), isLeader
}

// MeansUnit reports whether text that names a machine or a unit is to be read as a
// unit. An application's name begins with a letter, and a machine's id with a digit.
func MeansUnit(text string) bool { return text != "" && 'a' <= text[0] && text[0] <= 'z' }
