// Package maasprovider tests the MAAS provider against the simulator, with
// which it shares no code.
package maasprovider
